import type { Kind } from '../api/decision.ts';
import { digest } from '../api/digest.ts';
import { byName, repeats } from '../api/lists.ts';
import { parse, valueAt, type Path, type Problem } from '../api/parse.ts';
import {
  NamespacePolicySpec,
  PlatformPolicySpec,
  type PolicySpec,
  type Selector,
  type SpawnRule,
} from '../api/policy.ts';
import { platformPolicies, type KubeObject } from '../api/resources.ts';
import { compile, CompileError, type CelType, type Program } from '../cel/compile.ts';
import { ALL_KINDS, canonicalSkill, KINDS, patternsOf } from '../scope/kinds.ts';
import { nameMatcher, type Matcher, type Sense } from '../scope/pattern.ts';

export type Tier = 'platform' | 'namespace';

/** A compiled expression, with its place in the policy for messages. */
export interface Expression {
  program: Program;
  path: Path;
}

/** The one selector behind `allow`, `deny`, `approvals`, `holds` and `pool`. */
export interface Rule<Source extends Selector = Selector> {
  name: string;
  path: Path;
  source: Source;
  sense: Sense;
  when?: Expression;
  where?: Expression;
  matchers: Partial<Record<Kind, Matcher>>;
}

export interface Spawn {
  name: string;
  source: SpawnRule;
  parents: Matcher;
  holds?: Rule;
  pool?: Rule;
}

type Listed<Key extends keyof PolicySpec> = PolicySpec[Key] extends (infer Item)[] | undefined ? Item : never;

/** Every list is sorted by name, so that the order in the file never matters. */
export interface Policy {
  tier: Tier;
  name: string;
  /** Such as `platform/baseline`. */
  id: string;
  digest: string;
  enforced: boolean;
  /** Why it does not compile. Such a policy refuses every request that it might apply to. */
  problems: Problem[];
  spec: PolicySpec;
  match?: Expression;
  variables: Map<string, Program>;
  allow: Rule[];
  deny: Rule<Listed<'deny'>>[];
  approvals: Rule<Listed<'approvals'>>[];
  require: { name: string; message?: string; expression: Expression }[];
  spawns: Spawn[];
  workflows: Matcher;
  /** Whether its answers can change with time alone. */
  readsClock: boolean;
}

/** The CEL of one policy, in characters. It bounds the time that compiling a policy can take. */
const MAX_EXPRESSION_TEXT = 32_768;

const NAMED_LISTS = ['variables', 'allow', 'deny', 'require', 'approvals', 'spawns', 'modelRoutes'] as const;

/** Never throws: a policy that is wrong comes back with `problems`. */
export function compilePolicy(object: KubeObject): Policy {
  const tier = object.kind === platformPolicies.kind ? 'platform' : 'namespace';
  const { name } = object.metadata;
  const parsed = parse<PolicySpec>(
    tier === 'platform' ? PlatformPolicySpec : NamespacePolicySpec,
    object.spec,
    ['spec'],
  );
  const spec = parsed.value ?? {};
  const compiler = new Compiler(spec, parsed.problems ?? []);

  function each<Source extends { name: string }, Result extends { name: string }>(
    key: string,
    sources: Source[] | undefined,
    make: (source: Source, path: Path) => Result | undefined,
  ): Result[] {
    return (sources ?? []).flatMap((source, index) => make(source, ['spec', key, index]) ?? []).sort(byName);
  }

  return {
    tier,
    name,
    id: `${tier}/${name}`,
    digest: digest(spec),
    enforced: valueAt(object, ['spec', 'enforcement']) !== 'audit',
    problems: compiler.problems,
    spec,
    // A variable's type is needed to check the expressions after it, so these come first.
    variables: compiler.variables(),
    match: compiler.condition(spec.match, ['spec', 'match']),
    allow: each('allow', spec.allow, (rule, path) => compiler.rule(rule.name, rule, path, 'grant')),
    deny: each('deny', spec.deny, (rule, path) => compiler.rule(rule.name, rule, path, 'restrict')),
    approvals: each('approvals', spec.approvals, (rule, path) =>
      compiler.rule(rule.name, rule, path, 'restrict'),
    ),
    require: each('require', spec.require, (rule, path) => {
      const expression = compiler.condition(rule.expression, [...path, 'expression']);
      return expression && { ...rule, expression };
    }),
    spawns: each('spawns', spec.spawns, (rule, path) => compiler.spawn(rule, path)),
    workflows: nameMatcher(spec.workflows ?? []),
    readsClock: compiler.readsClock,
  };
}

/** Compiles the parts of one policy, and gathers what is wrong with them. */
class Compiler {
  readonly problems: Problem[];
  readsClock = false;
  readonly #spec: PolicySpec;
  readonly #types: Record<string, CelType> = Object.create(null) as Record<string, CelType>;
  #text = 0;

  constructor(spec: PolicySpec, problems: Problem[]) {
    this.#spec = spec;
    this.problems = problems;
    for (const key of NAMED_LISTS) {
      for (const index of repeats<{ name: string }>(spec[key] ?? [], ({ name }) => name)) {
        this.#report(['spec', key, index, 'name'], 'is used twice in this list; rename one');
      }
    }
    if (spec.replaces !== undefined && spec.enforcement !== 'audit') {
      this.#report(
        ['spec', 'replaces'],
        'needs enforcement: audit; to enforce this policy, remove the field and the policy it names',
      );
    }
    spec.workflows?.forEach((pattern, index) => {
      if (!/^[^/:]+\/[^/:]+$/.test(pattern))
        this.#report(['spec', 'workflows', index], 'must be NAMESPACE/NAME');
    });
  }

  variables(): Map<string, Program> {
    const programs = new Map<string, Program>();
    this.#spec.variables?.forEach(({ name, expression }, index) => {
      const program = this.#compile(expression, ['spec', 'variables', index, 'expression'], {});
      if (program) programs.set(name, program);
      this.#types[name] = program?.type ?? 'dyn';
    });
    return programs;
  }

  condition(source: string | undefined, path: Path, item = false): Expression | undefined {
    const program = source === undefined ? undefined : this.#compile(source, path, { item, returns: 'bool' });
    return program && { program, path };
  }

  rule<Source extends Selector>(name: string, source: Source, path: Path, sense: Sense): Rule<Source> {
    const matchers: Rule['matchers'] = {};
    for (const kind of ALL_KINDS) {
      const { field, matcher, syntax } = KINDS[kind];
      const patterns = patternsOf(source, kind);
      if (patterns.length > 0) matchers[kind] = matcher(patterns, sense);
      patterns.forEach((pattern, index) => {
        if (syntax && !syntax.parse(pattern))
          this.#report([...path, field, index], `must be ${syntax.expected}`);
        // It would match nothing, and a deny that matches nothing widens.
        else if (kind !== 'skills' && /\s/.test(pattern))
          this.#report([...path, field, index], 'holds a space; write one pattern per item');
      });
    }
    if (sense === 'restrict' && ALL_KINDS.every((kind) => source[KINDS[kind].field] === undefined)) {
      this.#report(
        path,
        'selects nothing; list what it covers, or use a require rule to refuse whole requests',
      );
    }
    const when = this.condition(source.when, [...path, 'when']);
    const where = this.condition(source.where, [...path, 'where'], true);
    return { name, path, source, sense, when, where, matchers };
  }

  spawn(source: SpawnRule, path: Path): Spawn {
    const [holds, pool] = (['holds', 'pool'] as const).map(
      (key) => source[key] && this.rule(source.name, source[key], [...path, key], 'grant'),
    );
    if (holds && pool) this.#checkPool(holds, pool);
    return { name: source.name, source, parents: nameMatcher(source.parents), holds, pool };
  }

  #checkPool(holds: Rule, pool: Rule): void {
    for (const kind of ALL_KINDS) {
      for (const pattern of patternsOf(pool.source, kind)) {
        const spelt = kind === 'skills' ? canonicalSkill(pattern, { pattern: true }) : pattern;
        if (spelt === 'none' && kind === 'workspaceAccess') continue;
        if (holds.matchers[kind]?.covers(spelt)) continue;
        this.#report(
          [...pool.path, KINDS[kind].field],
          `"${pattern}" reaches outside holds; a parent passes on only what it holds`,
        );
      }
    }
  }

  #compile(source: string, path: Path, context: { item?: boolean; returns?: 'bool' }): Program | undefined {
    if (this.#text > MAX_EXPRESSION_TEXT) return undefined;
    if ((this.#text += source.length) > MAX_EXPRESSION_TEXT) {
      this.#report(
        path,
        `brings this policy past ${MAX_EXPRESSION_TEXT} characters of CEL; split the policy`,
      );
      return undefined;
    }
    try {
      const program = compile(source, { ...context, variables: { ...this.#types } });
      this.readsClock ||= program.reads.has('now');
      return program;
    } catch (error) {
      if (!(error instanceof CompileError)) throw error;
      const message = `${error.message} (line ${error.line}, column ${error.column} of the expression)`;
      this.problems.push({ path, message, offset: error.offset });
      return undefined;
    }
  }

  #report(path: Path, message: string): void {
    this.problems.push({ path, message });
  }
}
