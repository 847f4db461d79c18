export type {
  CreateEvent,
  CustomResourceEvent,
  CustomResourceResponse,
  DeleteEvent,
  UpdateEvent,
} from './cloudformation/protocol.ts';
export type { DeletionFailure, DeletionResult, TimelineEntry, UpdateResult } from './deletion-result.ts';
export { createEvent, deleteEvent, lambdaContext, updateEvent } from './events.ts';
export type { EventFields, LambdaContext } from './events.ts';
export type { Outsider, SafetyNetOptions, SimulateDeletionOptions, SimulateUpdateOptions } from './options.ts';
export { captureResponse, mockCfnResponse } from './responses.ts';
export type { CfnResponseMock } from './responses.ts';
export { simulateDeletion, simulateUpdate } from './simulate.ts';
export type { Deployable } from './simulate.ts';
