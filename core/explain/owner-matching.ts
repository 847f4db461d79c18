// Matches an ENI against the owner table.
import { isShellSafe } from '../model/remediation.ts';
import type { Eni } from '../model/network.ts';
import { INSTANCE_OWNER, ENI_OWNERS } from './eni-owners.ts';
import type { OwnerRule } from './eni-owners.ts';

export interface OwnerMatch {
  readonly rule: OwnerRule;
  readonly id?: string;
  /** The values of the description's named capture groups. */
  readonly captured?: Readonly<Record<string, string | undefined>>;
  /** The description matched, not only the type or the requester. */
  readonly matchedDescription: boolean;
}

const keepIfShellSafe = (text: string | undefined): string | undefined =>
  text && isShellSafe(text) ? text : undefined;

export function matchOwner(eni: Eni): OwnerMatch | undefined {
  const instanceId = eni.attachment?.instanceId;
  for (const rule of ENI_OWNERS) {
    if ((instanceId && !rule.attachesToInstances) || (rule.requiredEniType && rule.requiredEniType !== eni.type))
      continue;
    const match = rule.description?.exec(eni.description);
    if (match)
      return { rule, id: keepIfShellSafe(match.slice(1).at(-1)), captured: match.groups, matchedDescription: true };
    if (rule.eniTypes?.includes(eni.type) || rule.requester?.test(eni.requesterId)) {
      return { rule, matchedDescription: false };
    }
  }
  return instanceId ? { rule: INSTANCE_OWNER, id: keepIfShellSafe(instanceId), matchedDescription: false } : undefined;
}

/** Returns the owner's ID if its type supports removing a subnet. */
export function findMovableOwnerId(eni: Eni): string | undefined {
  const { rule, id } = matchOwner(eni) ?? {};
  return rule?.removeSubnet ? id : undefined;
}
