import type { Literal } from './ast.ts';
import { literal } from './expr.ts';

/** A node of `json_serialize_sql`. Its shape differs between DuckDB versions, and only the normalisers read it. */
// biome-ignore lint/suspicious/noExplicitAny: the one place where DuckDB's untyped tree enters
export type Tree = Record<string, any>;

/** `JSON.parse` would round large literals, so numbers in those places are read as text. */
export function parseTree(json: string): Tree {
  const stringOrNumber = /"(value|upper|lower)":(-?(?:\d[\d.eE+-]*|Infinity|NaN))|"(?:[^"\\]|\\.)*"/g;
  return JSON.parse(json.replace(stringOrNumber, (whole, key, number) => (key ? `"${key}":"${number}"` : whole)));
}

/** A constant as SQL of the same type and value, if that can be written. */
export function literalOf(node: Tree): Literal | undefined {
  const found = node.literal ? fromText(node.literal) : fromValue(node.value);
  return !found || found.text.includes('\0') ? undefined : { ...found, offset: node.query_location };
}

/** DuckDB 2.0 keeps a literal's text. */
function fromText({ kind, text = '' }: Tree): Literal | undefined {
  switch (kind) {
    case 'STRING':
      return literal('string', text);
    case 'NULL_LITERAL':
      return literal('null', 'NULL');
    case 'BOOLEAN':
      return literal('boolean', text);
    case 'INTEGER':
    case 'NUMERIC':
      if (/^-?\d{1,38}$/.test(text.replaceAll('_', ''))) return literal('integer', text.replaceAll('_', ''));
      return /^-?[\d_.e+-]+$/i.test(text) ? literal('other', text) : undefined;
    case 'HEX':
      return /^[\da-f]*$/i.test(text) ? literal('other', `x'${text}'`) : undefined;
    default:
      return undefined;
  }
}

/** DuckDB 1.5 keeps a literal's type and value. */
function fromValue({ type, is_null: isNull, value }: Tree): Literal | undefined {
  if (isNull) return type.id === 'NULL' ? literal('null', 'NULL') : undefined;
  const digits = (): bigint =>
    typeof value === 'object' ? (BigInt(value.upper) << 64n) + BigInt(value.lower) : BigInt(value);
  switch (type.id) {
    case 'VARCHAR':
      return literal('string', value);
    case 'BOOLEAN':
      return literal('boolean', String(value));
    case 'INTEGER':
    case 'BIGINT':
    case 'HUGEINT':
    case 'UHUGEINT':
      return literal(String(digits()).length > 38 ? 'other' : 'integer', String(digits()));
    case 'DOUBLE':
      return literal('other', `CAST('${value}' AS DOUBLE)`);
    case 'DECIMAL': {
      const { width, scale = 0 } = type.type_info;
      return literal('other', `CAST('${decimalText(digits(), scale)}' AS DECIMAL(${width}, ${scale}))`);
    }
    default:
      return undefined;
  }
}

function decimalText(unscaled: bigint, scale: number): string {
  const digits = String(unscaled < 0n ? -unscaled : unscaled).padStart(scale + 1, '0');
  const point = digits.length - scale;
  return `${unscaled < 0n ? '-' : ''}${digits.slice(0, point)}.${digits.slice(point)}`;
}

/** Names that no user-defined type can take, and that mean the same on every connection. */
const BUILT_IN_TYPE = new RegExp(
  `^(${[
    'U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|U?INT\\d*|LONG|SHORT|BIGNUM|FLOAT[48]?|REAL|DOUBLE|DECIMAL|NUMERIC|BOOL(EAN)?',
    'VARCHAR|TEXT|STRING|B?P?CHAR|BLOB|BYTEA|BINARY|VARBINARY|BIT|UUID|JSON|DATE|DATETIME|INTERVAL',
    'TIME(STAMP)?(TZ| WITH TIME ZONE)?(_[MNU]?S)?',
  ].join('|')})$`,
);

/** The target of a cast as SQL, if it is a built-in scalar type or a list of one. */
export function castTypeOf(cast: Tree): string | undefined {
  return cast.type_expr ? fromTypeExpression(cast.type_expr) : fromLogicalType(cast.cast_type);
}

function listOf(element: string | undefined): string | undefined {
  return element && `${element}[]`;
}

function fromTypeExpression({
  type_name: typeName = '',
  children = [],
  qualified_name: qualified,
}: Tree): string | undefined {
  const name = typeName.toUpperCase();
  if (name === 'LIST' && children.length === 1) return listOf(fromTypeExpression(children[0]));
  const sizes = children.map((child: Tree) => (child.literal?.kind === 'INTEGER' ? child.literal.text : undefined));
  if (!BUILT_IN_TYPE.test(name) || qualified?.path.length > 1 || sizes.includes(undefined)) return undefined;
  return sizes.length > 0 ? `${name}(${sizes.join(', ')})` : name;
}

function fromLogicalType({ id, type_info: info }: Tree): string | undefined {
  if (id === 'LIST') return listOf(fromLogicalType(info.child_type));
  if (id === 'DECIMAL' && info) return `DECIMAL(${info.width}, ${info.scale ?? 0})`;
  if (id === 'UNBOUND' && info.expr) return fromTypeExpression(info.expr);
  const name = id === 'UNBOUND' ? String(info.name).toUpperCase() : id;
  // In `x::GEOMETRY`, DuckDB 1.5 gives the type as a BLOB with an alias.
  const decorated = info?.alias || info?.collation || info?.schema || info?.user_type_modifiers?.length > 0;
  return BUILT_IN_TYPE.test(name) && !decorated ? name : undefined;
}
