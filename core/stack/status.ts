// Every predicate on the status of a stack or of one of its resources.

interface HasStatus {
  readonly status: string;
}

/** A stack deletion or a create rollback is running. */
export const isStackDeleting = ({ status }: HasStatus): boolean =>
  status === 'DELETE_IN_PROGRESS' || status === 'ROLLBACK_IN_PROGRESS';

/** A stack deletion or a create rollback has failed. */
export const isDeletionFailed = ({ status }: HasStatus): boolean =>
  status === 'DELETE_FAILED' || status === 'ROLLBACK_FAILED';

/** A stack deletion or a create rollback is running, has failed or is complete. */
export const hasDeletionStarted = ({ status }: HasStatus): boolean => /^(DELETE|ROLLBACK)_/.test(status);

export const isCreateRollback = ({ status }: HasStatus): boolean => status.startsWith('ROLLBACK_');
export const isUpdateCleanup = ({ status }: HasStatus): boolean => status.endsWith('_COMPLETE_CLEANUP_IN_PROGRESS');
export const isTerminalStatus = ({ status }: HasStatus): boolean => !status.endsWith('_IN_PROGRESS');

/** The statuses in which CloudFormation is deleting some of a stack's resources, or has failed to. */
export const SWEEPABLE_STATUSES = [
  'DELETE_IN_PROGRESS',
  'DELETE_FAILED',
  'ROLLBACK_IN_PROGRESS',
  'ROLLBACK_FAILED',
  'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS',
  'UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS',
];

/** Whether a pattern may select the stack. A nested stack is swept through its root stack. */
export const isSweepable = ({ status, parentId }: HasStatus & { readonly parentId?: string }): boolean =>
  !parentId && SWEEPABLE_STATUSES.includes(status);

export const isBeingDeleted = ({ status }: HasStatus): boolean => status === 'DELETE_IN_PROGRESS';
export const isDeleted = ({ status }: HasStatus): boolean => status === 'DELETE_COMPLETE';
export const isSkipped = ({ status }: HasStatus): boolean => status === 'DELETE_SKIPPED';

/** CloudFormation has started, finished or failed to delete the resource. */
export const wasDeletionAttempted = ({ status }: HasStatus): boolean =>
  /^DELETE_(IN_PROGRESS|FAILED|COMPLETE)$/.test(status);

/** CloudFormation is deleting the resource, or has not reached it yet. */
export const isUnfinished = (resource: HasStatus): boolean =>
  isBeingDeleted(resource) || !resource.status.startsWith('DELETE_');
