import { DuckDBDecimalValue } from '@duckdb/node-api';
import type { Bound } from '../duckdb/engine.ts';
import type { Expr, Literal } from './ast.ts';
import { stringOf } from './expr.ts';

/** Equal for two constants only if a list holds both as they are. Nothing where the text does not tell the type. */
export function typeClassOf(constant: Expr): string | undefined {
  if (stringOf(constant) !== undefined) return 'text';
  if (constant.kind === 'cast') return constant.type;
  if (constant.kind === 'bound') return classOfBound(constant);
  return constant.kind === 'literal' ? classOfLiteral(constant) : undefined;
}

function classOfLiteral({ type, text }: Literal): string | undefined {
  if (type === 'integer') return BigInt(text) === BigInt.asIntN(64, BigInt(text)) ? 'BIGINT' : 'HUGEINT';
  if (type !== 'other') return type;
  // DuckDB 1.5 gives a number with its type. On 2.0, the type follows from the number of digits around the point.
  const typed = /^CAST\(.* AS (.+)\)$/.exec(text)?.[1];
  if (typed) return typed;
  if (/^-?[\d_.]+e/i.test(text)) return 'DOUBLE';
  return text.includes('.') ? text.replace('-', '').replace(/\d/g, '9') : undefined;
}

/** Without a type, the driver picks one by the value. */
function classOfBound({ value, type }: Bound): string {
  if (type) return String(type);
  if (typeof value === 'number') return Number.isInteger(value) ? 'BIGINT' : 'DOUBLE';
  if (value instanceof DuckDBDecimalValue) return `DECIMAL(${value.width},${value.scale})`;
  return value?.constructor.name ?? 'null';
}
