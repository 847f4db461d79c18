// Recognizes the janitors and guards among a stack's resources. Pure.
import { GUARD_TYPE, JANITOR_PHYSICAL_ID, JANITOR_TYPE, PLAIN_CUSTOM_TYPE, WATCHER_TYPE } from '../contract.ts';
import type { ResourceDefinition } from './definitions.ts';

export type JanitorResourceKind = 'janitor' | 'guard';

interface RecordedResource {
  readonly type: string;
  readonly physicalId: string;
  readonly definition?: ResourceDefinition;
}

const JANITOR_ID = new RegExp(`^${JANITOR_PHYSICAL_ID}(-[0-9a-f]{8})?$`);

const KINDS = new Map<unknown, JanitorResourceKind>([
  [JANITOR_TYPE, 'janitor'],
  [WATCHER_TYPE, 'janitor'],
  [GUARD_TYPE, 'guard'],
]);

/**
 * In an update cleanup, CloudFormation may report any custom resource as AWS::CloudFormation::CustomResource. Its
 * definition then has the real type. If the update has removed the definition, the physical ID identifies it.
 */
export function getJanitorResourceKind({
  type,
  physicalId,
  definition,
}: RecordedResource): JanitorResourceKind | undefined {
  const declaredType = type === PLAIN_CUSTOM_TYPE ? (definition?.type ?? type) : type;
  if (declaredType !== PLAIN_CUSTOM_TYPE) return KINDS.get(declaredType);
  if (JANITOR_ID.test(physicalId)) return 'janitor';
  return !definition && physicalId.startsWith('sg-') ? 'guard' : undefined;
}

export const isJanitorResource = (record: RecordedResource): boolean => getJanitorResourceKind(record) !== undefined;
export const isJanitor = (record: RecordedResource): boolean => getJanitorResourceKind(record) === 'janitor';
export const isGuard = (record: RecordedResource): boolean => getJanitorResourceKind(record) === 'guard';
