import { describeDrop, describeRefusal, type Refusal } from '../../api/decision.ts';
import { digest } from '../../api/digest.ts';
import type { RequestSpec, StoredRequest } from '../../api/request.ts';
import type { Admitted } from '../../api/status.ts';
import { admittedStatus } from '../../resolve/admitted.ts';
import { parseSpec, type Review, reviewAs } from '../../resolve/review.ts';
import { InvalidStamp, UnknownKey, type VerifiedStamp, verifyStamp } from '../../signing/stamp.ts';
import { type Change, no, yes } from '../status.ts';
import { type Ending, failure, type Next } from '../step.ts';
import { roomBeside } from '../stored-size.ts';
import type { World } from '../world.ts';

/** The kubelet takes a minute or two to bring a new key to this pod. */
const UNKNOWN_KEY = { patienceMs: 180_000, retryMs: 2000 };

const refusing = (refusals: Refusal[]): Ending =>
  failure(refusals[0]?.reason ?? 'InvalidRequest', refusals.map(describeRefusal).join('\n'));

const invalidStamp = (cause: string): Ending =>
  failure(
    'InvalidStamp',
    `Nothing was created, because ${cause}. Check that Remit's webhook configurations are installed, then create the request again.`,
  );

/** Turns the stamp into `status.admitted`. This is the only step that decides from the spec. */
export async function admit(request: StoredRequest, now: number, world: World): Promise<Next> {
  // Without the webhooks, even the spec may be missing.
  if ((request.spec as RequestSpec | undefined)?.agent?.deploymentMethod === 'source') {
    const message = 'Builds from source are not supported. Build the image, and name it in spec.agent.image.';
    return { end: failure('UnsupportedDeploymentMethod', message) };
  }
  const spec = parseSpec(request.spec);
  if (Array.isArray(spec))
    return { end: invalidStamp(`admission has not seen this spec (${refusing(spec).message})`) };

  let stamp: VerifiedStamp;
  try {
    stamp = await verifyStamp(world.verifier(), request.metadata, digest(spec));
  } catch (error) {
    if (!(error instanceof InvalidStamp)) throw error;
    const age = now - Date.parse(request.metadata.creationTimestamp);
    if (!(error instanceof UnknownKey) || age > UNKNOWN_KEY.patienceMs)
      return { end: invalidStamp(error.message) };
    const Admitted = no('UnknownKey', 'Waiting for the key that signed the admission stamp.');
    return { change: { phase: 'Pending', conditions: { Admitted } }, wakeAt: now + UNKNOWN_KEY.retryMs };
  }

  const { claims, ceiling } = stamp;
  const sameTemplate = ({ subject }: Review) =>
    (subject?.template && digest(subject.template)) === claims.template;
  const review = await world.views.confirmed(
    { namespace: claims.namespace, hasParent: claims.lineage.ancestors.length > 0 },
    (view) => reviewAs(claims.lineage, request.metadata, spec, view, now, ceiling),
    (cached) =>
      cached.allowed &&
      sameTemplate(cached) &&
      digest(cached.manifest) === claims.manifest &&
      cached.approvals.length === ceiling.approvals.length,
  );
  if (!review.allowed) return { end: refusing(review.refusals) };
  if (!sameTemplate(review)) {
    const message =
      'The environment was edited while the request was being admitted. Create the request again.';
    return { end: failure('EnvironmentNotAllowed', message) };
  }

  const admitted = admittedStatus(review);
  if (roomBeside(request, admitted) < 0) {
    const message =
      'The request is too large to be stored with its status. Move text to a ConfigMap or the workspace.';
    return { end: failure('InvalidRequest', message) };
  }
  const overCaps = await world.ledgers.charge(request, admitted);
  return overCaps.length > 0 ? { end: refusing(overCaps) } : { change: admission(admitted) };
}

function admission(admitted: Admitted): Change {
  const { manifest, dropped, effectiveRequester } = admitted;
  return {
    phase: 'Admitted',
    admitted,
    materialization: { phase: 'Pending' },
    execution: manifest.task
      ? { phase: 'Pending', invocationProtocol: manifest.protocol }
      : { phase: 'NotRequested' },
    conditions: {
      Admitted: yes('Admitted', `Admitted for ${effectiveRequester}.`),
      Narrowed:
        dropped.length > 0
          ? yes('ScopeNarrowed', `Dropped ${dropped.map(describeDrop).join('; ')}`)
          : no('AsRequested', 'Nothing was dropped.'),
      Revoked: no('NothingRevoked', 'Policy allows all that was admitted.'),
    },
  };
}
