import { stringify } from 'yaml';
import { API_VERSION } from '../../src/api/resources.ts';
import { specOf } from './world.ts';

export const yamlOf = (...objects: object[]): string =>
  objects.map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false })).join('---\n');

/** A suite in which Alice asks for an agent in team1, unless a case says otherwise. */
export const suiteOf = (cases: object[], rest: object = {}) => ({
  apiVersion: API_VERSION,
  kind: 'PolicyTest',
  metadata: { name: 'suite' },
  spec: { defaults: { namespace: 'team1', requester: { user: 'alice' }, request: specOf() }, cases, ...rest },
});
