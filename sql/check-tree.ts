import { Refusal } from '../base/reasons.ts';
import type { Tree } from './tree.ts';
import { type Fields, type NodeShape, ROOT, RULES } from './tree-grammar.ts';

/** What is wrong with a value, or nothing. */
type Check = (value: unknown) => string | undefined;

const WRITES = /^(INSERT|UPDATE|DELETE|MERGE|COPY)\w*_NODE$/;

const isObject = (value: unknown): value is Tree =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const named = new Map<string, Check>([
  ['any', () => undefined],
  ['text', (value) => (typeof value === 'string' ? undefined : 'is not text')],
  ['number', (value) => (typeof value === 'number' ? undefined : 'is not a number')],
  ['boolean', (value) => (typeof value === 'boolean' ? undefined : 'is not true or false')],
  ...Object.entries(RULES).map(([family, nodes]): [string, Check] => [family, nodeCheck(nodes)]),
]);

function checkOf(shape: NodeShape): Check {
  if (typeof shape === 'string') return named.get(shape) ?? (() => `has no rule called ${shape}`);
  if (shape instanceof Set) return (value) => (shape.has(value) ? undefined : `has the unknown value ${String(value)}`);
  if (!Array.isArray(shape)) return fieldsCheck(shape as Fields);
  const check = checkOf(shape[0]);
  return (value) => {
    if (!Array.isArray(value)) return 'is not a list';
    for (const item of value) {
      const fault = check(item);
      if (fault) return fault;
    }
    return undefined;
  };
}

function fieldsCheck(fields: Fields): Check {
  const checks = new Map(Object.entries(fields).map(([name, shape]) => [name.replace('?', ''), checkOf(shape)]));
  const required = Object.keys(fields).filter((name) => !name.endsWith('?'));
  return (value) => {
    if (!isObject(value)) return 'is not an object';
    for (const name in value) {
      const check = checks.get(name);
      if (!check) return `has the unknown field ${name}`;
      const fault = check(value[name]);
      if (fault) return `${name} ${fault}`;
    }
    const missing = required.find((name) => !(name in value));
    return missing && `lacks the field ${missing}`;
  };
}

/** Rules refer to each other, so a node's check is made when the first such node is met. */
function nodeCheck(nodes: Readonly<Record<string, Fields>>): Check {
  const checks = new Map<string, Check>();
  return (value) => {
    if (!isObject(value)) return 'is not a node';
    const { type } = value;
    let check = checks.get(type);
    if (!check) {
      // A CTE that writes runs whether or not anything reads it, and must not run twice.
      if (WRITES.test(type)) throw new Refusal('unsupported-statement', 'a CTE writes');
      if (!Object.hasOwn(nodes, type)) return `has the unknown type ${type}`;
      check = fieldsCheck({ type: 'text', ...nodes[type] });
      checks.set(type, check);
    }
    const fault = check(value);
    if (fault) throw new Refusal('unknown-syntax', `${type} ${fault}`);
    return undefined;
  };
}

const checkRoot = checkOf(ROOT);

/**
 * Throws a `Refusal` unless the tree has exactly the shape that the normalisers were written for. They read fields by
 * name, so a renamed `qualify` would look like no QUALIFY at all, and a filter would be moved below it.
 */
export function checkTree(tree: Tree): void {
  const fault = checkRoot(tree);
  if (fault) throw new Refusal('unknown-syntax', `the tree ${fault}`);
}
