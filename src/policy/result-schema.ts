import { Ajv2020 } from 'ajv/dist/2020.js';
import { RE2JS } from 're2js';
import { messageOf, shorten } from '../api/text.ts';

const MAX_SCHEMA_CHARACTERS = 8192;

/** Tenants write schemas and children write results, so checking one against the other must take linear time. */
const UNBOUNDED_KEYWORDS = ['$ref', '$dynamicRef', '$recursiveRef', 'uniqueItems'];

const regExp = Object.assign(
  (pattern: string) => {
    const compiled = RE2JS.compile(pattern);
    // Ajv tells regular expressions apart by their text.
    return { test: (text: string) => compiled.matcher(text).find(), toString: () => pattern };
  },
  { code: 'RE2JS' },
);

/** Returns a check that says what is wrong with a value, if anything. Throws if the schema itself is wrong. */
export function compileResultSchema(schema: Record<string, unknown>): (value: unknown) => string | undefined {
  if (JSON.stringify(schema).length > MAX_SCHEMA_CHARACTERS)
    throw new Error(`is longer than ${MAX_SCHEMA_CHARACTERS} characters`);
  // An instance remembers every schema that it has compiled, so none is shared.
  const ajv = new Ajv2020({
    meta: false,
    validateSchema: false,
    validateFormats: false,
    strictTypes: false,
    strictTuples: false,
    code: { regExp },
  });
  for (const keyword of [...UNBOUNDED_KEYWORDS, '$async']) ajv.removeKeyword(keyword);
  try {
    const validate = ajv.compile(schema);
    return (value) =>
      validate(value) ? undefined : shorten(ajv.errorsText(validate.errors, { dataVar: 'result' }), 500);
  } catch (error) {
    throw new Error(`${messageOf(error)} (JSON Schema 2020-12, without ${UNBOUNDED_KEYWORDS.join(', ')})`, {
      cause: error,
    });
  }
}
