import type { ASTNode } from '@marcbachmann/cel-js';
import { OBJECT_TYPES } from '../../cel/schema.ts';
import type { Expression, Policy } from '../../policy/compile.ts';
import { nodesOf, pathOf, pathsIn, timeOf, treeOf, type FactPath } from '../syntax.ts';
import { add, nameOf, put, setField, setImagePart, type Move } from './moves.ts';

/** One test within an expression: the fields that it reads, and the values that it holds them against. */
export interface Clue {
  paths: FactPath[];
  texts: string[];
  numbers: number[];
  times: number[];
}

const isLogic = ({ op }: ASTNode) => op === '&&' || op === '||' || op === '!_' || op === '?:';

export function cluesIn(policy: Policy, expressions: (Expression | undefined)[]): Clue[] {
  const tests = expressions.flatMap((each) => (each ? nodesOf(treeOf(each.program), policy, isLogic) : []));
  return tests
    .filter((test) => !isLogic(test))
    .map((test) => {
      const nodes = nodesOf(test, policy, (node) => !pathOf(node, policy));
      const values = nodes.flatMap((node): unknown[] => (node.op === 'value' ? [node.args] : []));
      return {
        paths: pathsIn(test, policy),
        texts: values.filter((value) => typeof value === 'string'),
        numbers: values.filter((value) => typeof value === 'bigint').map(Number),
        times: nodes.flatMap((node) => timeOf(node, policy) ?? []),
      };
    });
}

const HOUR_MS = 3_600_000;

/** Moves that may turn the test one way or the other. A namespace that the files define keeps its labels and annotations. */
export function movesFor(
  { paths, texts, numbers, times }: Clue,
  now: number,
  isDefined: (namespace: string) => boolean,
): Move[] {
  // A text may be a prefix or a suffix. The last one is what nobody thought of.
  const values = [
    ...texts,
    ...texts,
    ...texts.flatMap((text) => [`${text}x`, `x${text}`]),
    ...numbers.map(String),
    'x',
  ];
  const moments = [
    ...times.flatMap((time) => [time - 1000, time, time + 1000]),
    // Through the days of a week and the hours of a day.
    ...Array.from({ length: 24 }, (_, index) => now + index * 7 * HOUR_MS),
  ];
  const setTime =
    (time: number): Move =>
    (scenario) =>
      put(scenario, ['time'], new Date(time).toISOString());

  return paths.flatMap((path) => {
    if (path[0] === 'now') return moments.map(setTime);
    if (path[0] === 'object' && path[1] === 'spec') return specMoves(path, values, numbers);
    return values.flatMap((value) => textMove(path, value, isDefined) ?? []);
  });
}

function specMoves(path: FactPath, values: string[], numbers: number[]): Move[] {
  const field = path.slice(2).join('.');
  if (/^(requester|parent|cancellation)\b/.test(field)) return [];
  switch (OBJECT_TYPES.get(path.slice(0, -1).join('.'))?.get(path.at(-1) ?? '')) {
    case 'bool':
      return [true, false].map((value) => setField(field, value));
    case 'int':
      return numbers
        .flatMap((number) => [number - 1, number, number + 1])
        .map((value) => setField(field, value));
    case 'list<string>':
      return values.map((value) => (scenario) => add(scenario, ['request', ...path.slice(2)], value));
    case 'string':
    case 'dyn':
      return values.map((value) => setField(field, value));
    default:
      return field.startsWith('task.context.inline.')
        ? [...values, ...numbers].map((value) => setField(field, value))
        : [];
  }
}

function textMove(
  [root, field, ...rest]: FactPath,
  value: string,
  isDefined: (namespace: string) => boolean,
): Move | undefined {
  if (
    root === 'image' &&
    (field === 'registry' || field === 'repository' || field === 'tag' || field === 'digest')
  )
    return setImagePart(
      field,
      field === 'digest' && !value.startsWith('sha') ? `sha256:${'0'.repeat(64)}` : value,
    );
  if (root === 'requester') return requesterMove(field, rest[0], value);

  const [map, written] = rest;
  if (field === 'metadata' && map === 'name' && root === 'object')
    return (scenario) => put(scenario, ['metadata', 'name'], value);
  if (field !== 'metadata' || (map !== 'labels' && map !== 'annotations')) return undefined;
  // Without a key, the test is of the form `'owner' in labels`.
  const [key, entry] = written === undefined ? [value, 'x'] : [written, value];
  if (root === 'object') return (scenario) => put(scenario, ['metadata', map, key], entry);
  return (scenario) => {
    if (!isDefined(scenario.namespace))
      put(scenario, [map === 'labels' ? 'namespaceLabels' : 'namespaceAnnotations', key], entry);
  };
}

function requesterMove(field: string | undefined, key: string | undefined, value: string): Move {
  return (scenario) => {
    const { user, serviceAccount } = scenario.requester;
    const set = (path: string[], to: unknown) => put(scenario.requester, path, to);
    // A ServiceAccount's groups and claims are Kubernetes' to give.
    if (user === undefined) {
      if (field === 'name')
        set(
          ['serviceAccount'],
          serviceAccount?.replace(/[^/]*$/, () => value),
        );
      if (field === 'namespace') set(['serviceAccount'], `${value}/${nameOf(scenario)}`);
    } else if (field === 'name') set(['user'], value);
    else if (field === 'groups') add(scenario.requester, ['groups'], value);
    else if (field === 'extra') set(['extra', key ?? value], [value]);
  };
}
