// Which functions a Lambda ENI belongs to: by its placement (subnet and security groups), or by the name that it carries.
import type { Eni, FunctionVersion } from './network.ts';
import type { StackFunction } from './scope.ts';

/** Lambda may truncate a function's name in a description. A shorter common prefix could be a coincidence. */
const MIN_TRUNCATED_NAME_LENGTH = 8;
const DESCRIBED_NAME = /^AWS Lambda VPC ENI-(.+?)(?:-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?$/;

export const getPlacementKey = (subnetId: string, securityGroupIds: readonly string[]): string =>
  [subnetId, ...[...new Set(securityGroupIds)].sort()].join(' ');

const getDescribedName = ({ description }: Eni): string => DESCRIBED_NAME.exec(description)?.[1] ?? '';

/** Whether `eni` carries the function's exact name, with or without the suffix that CloudFormation generated. */
export function hasFunctionName(eni: Eni, { name, baseName }: StackFunction): boolean {
  const describedName = getDescribedName(eni);
  // An ENI from before 2019 has the name in its RequesterId.
  return describedName === name || describedName === baseName || eni.requesterId.endsWith(`:${name}`);
}

/**
 * Whether `eni` may belong to the function. This puts an ENI in scope, and is no evidence that it is unused.
 * An ENI keeps the name of the first function that used it, so the placement counts too.
 */
export function mayBelongToFunction(eni: Eni, stackFunction: StackFunction): boolean {
  const describedName = getDescribedName(eni);
  return (
    hasFunctionName(eni, stackFunction) ||
    (describedName.length >= MIN_TRUNCATED_NAME_LENGTH && stackFunction.name.startsWith(describedName)) ||
    stackFunction.placementKeys.includes(getPlacementKey(eni.subnetId, eni.securityGroupIds))
  );
}

/** Lambda shares an ENI among all the functions and versions that have its subnet and exactly its security groups. */
export class ConsumerIndex {
  private readonly byPlacement = new Map<string, FunctionVersion[]>();

  constructor(functions: Iterable<FunctionVersion>) {
    for (const version of functions) {
      for (const subnetId of version.subnetIds) {
        this.byPlacement.getOrInsert(getPlacementKey(subnetId, version.securityGroupIds), []).push(version);
      }
    }
  }

  findConsumers(eni: Eni): readonly FunctionVersion[] {
    return this.byPlacement.get(getPlacementKey(eni.subnetId, eni.securityGroupIds)) ?? [];
  }
}
