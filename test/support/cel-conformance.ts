import { tests } from '@bufbuild/cel-spec/testdata/conformance.js';
import type { SerializedIncrementalTestSuite } from '@bufbuild/cel-spec/testdata/tests.js';

/** A value in the JSON form of the specification's protocol buffers. */
interface SpecValue {
  nullValue?: null;
  boolValue?: boolean;
  int64Value?: string;
  uint64Value?: string;
  doubleValue?: number | string;
  stringValue?: string;
  bytesValue?: string;
  typeValue?: string;
  listValue?: { values?: SpecValue[] };
  mapValue?: { entries?: { key: SpecValue; value: SpecValue }[] };
}

export interface ConformanceCase {
  name: string;
  expression: string;
  /** Undefined if the expression must fail. */
  expected: SpecValue | undefined;
}

/** Extensions that Kubernetes does not enable, and files about protocol buffers or a checker's own output. */
const OTHER_FILES =
  /^(bindings_ext|block_ext|dynamic|encoders_ext|enums|math_ext|proto.*|type_deductions|wrappers)$/;

function casesOf(suite: SerializedIncrementalTestSuite, path: string): ConformanceCase[] {
  const own = (suite.tests ?? []).flatMap(({ original }) => {
    const {
      name = '',
      expr,
      value = { boolValue: true },
      evalError,
      bindings,
      container,
      unknown,
    } = original;
    // A policy can neither declare inputs nor build messages.
    if (
      bindings ||
      container ||
      unknown ||
      /\w\{|google\.protobuf|objectValue/.test(expr + JSON.stringify(value))
    )
      return [];
    return [
      { name: `${path}/${name}`, expression: expr, expected: evalError ? undefined : (value as SpecValue) },
    ];
  });
  return [...own, ...(suite.suites ?? []).flatMap((child) => casesOf(child, `${path}/${child.name}`))];
}

/** The cases of the CEL specification that a policy could hold. */
export const CONFORMANCE = (tests.suites ?? [])
  .filter(({ name }) => !OTHER_FILES.test(name))
  .flatMap((suite) => casesOf(suite, suite.name));

/** What Kubernetes accepts and Remit refuses, by a pattern that finds it in a case's expression. */
export const REFUSED_BY_REMIT_ALONE = {
  'format()': /\.format\(/,
  'raw bytes literals': /^b[rR]['"]/,
  'uint map keys': /^\{0u:/,
};

/** An expected value as the evaluator represents it, with types and uints spelt out. */
export function expectedValue(value: SpecValue): unknown {
  if (value.int64Value !== undefined) return BigInt(value.int64Value);
  if (value.uint64Value !== undefined) return { uint: BigInt(value.uint64Value) };
  if (value.doubleValue !== undefined) return Number(value.doubleValue);
  if (value.bytesValue !== undefined) return { bytes: value.bytesValue };
  if (value.typeValue !== undefined) return { type: value.typeValue.replace(/_type$/, '') };
  if (value.listValue) return (value.listValue.values ?? []).map(expectedValue);
  if (value.mapValue) {
    return new Map((value.mapValue.entries ?? []).map((e) => [expectedValue(e.key), expectedValue(e.value)]));
  }
  return value.boolValue ?? value.stringValue ?? null;
}
