import {
  DuckDBArrayValue,
  DuckDBDecimalValue,
  DuckDBListValue,
  DuckDBMapValue,
  DuckDBStructValue,
  type DuckDBType,
  DuckDBTypeId,
  DuckDBUnionValue,
  type DuckDBValue,
} from '@duckdb/node-api';

/** Quotes the empty string too, so that it differs from NULL. */
export function csvField(text: string): string {
  return /^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/**
 * A spreadsheet runs a field that starts with one of `=+-@`, even in quotes, but not after an apostrophe. Some split
 * lines at semicolons or tabs, so a field with one is quoted, or its rest could start a formula.
 */
export function spreadsheetField(text: string): string {
  const inert = /^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])/.test(text) ? `'${text}` : text;
  return /[;\t]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : csvField(inert);
}

/** `field` writes whatever is not a number. */
export function csvValue(value: DuckDBValue, type: DuckDBType, field = csvField): string {
  if (value === null) return '';
  if (typeof value === 'number') return Number.isFinite(value) ? numberText(value, type) : field(String(value));
  return isNumber(value instanceof DuckDBUnionValue ? value.value : value) ? String(value) : field(String(value));
}

/** Integers and decimals are JSON numbers with all their digits, which `JSON.stringify` cannot write. */
export function jsonValue(value: DuckDBValue, type: DuckDBType | undefined): string {
  if (value === null || typeof value === 'boolean' || typeof value === 'bigint') return String(value);
  if (typeof value === 'number' && Number.isFinite(value)) return numberText(value, type);
  if (value instanceof DuckDBDecimalValue) return String(value).replace(/^(-?)\./, (_, sign: string) => `${sign}0.`);
  if (value instanceof DuckDBListValue || value instanceof DuckDBArrayValue) {
    const itemType = type && 'valueType' in type ? type.valueType : undefined;
    return `[${value.items.map((item) => jsonValue(item, itemType)).join(',')}]`;
  }
  if (value instanceof DuckDBStructValue) {
    const typeOf = (name: string) => (type?.typeId === DuckDBTypeId.STRUCT ? type.typeForEntry(name) : undefined);
    return jsonObject(Object.entries(value.entries).map(([name, field]) => [name, jsonValue(field, typeOf(name))]));
  }
  if (value instanceof DuckDBMapValue) {
    const valueType = type?.typeId === DuckDBTypeId.MAP ? type.valueType : undefined;
    return jsonObject(value.entries.map((entry) => [String(entry.key), jsonValue(entry.value, valueType)]));
  }
  if (value instanceof DuckDBUnionValue) {
    return jsonValue(value.value, type?.typeId === DuckDBTypeId.UNION ? type.memberTypeForTag(value.tag) : undefined);
  }
  return JSON.stringify(String(value));
}

function isNumber(value: DuckDBValue): boolean {
  return Number.isFinite(value) || typeof value === 'bigint' || value instanceof DuckDBDecimalValue;
}

function jsonObject(members: readonly (readonly [name: string, json: string])[]): string {
  return `{${members.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(',')}}`;
}

/** The shortest text that reads back as the same value. A FLOAT arrives widened: 0.1 as 0.10000000149011612. */
function numberText(value: number, type: DuckDBType | undefined): string {
  if (Object.is(value, -0)) return '-0.0';
  if (type?.typeId === DuckDBTypeId.FLOAT) {
    for (let digits = 1; digits <= 9; digits++) {
      const rounded = Number(value.toPrecision(digits));
      if (Math.fround(rounded) === value) return String(rounded);
    }
  }
  return String(value);
}
