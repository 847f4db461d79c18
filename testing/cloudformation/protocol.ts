// The events and the response of the custom resource protocol.

type Properties = Record<string, unknown> & { ServiceToken: string };

interface EventBase {
  ServiceToken: string;
  ResponseURL: string;
  StackId: string;
  RequestId: string;
  LogicalResourceId: string;
  ResourceType: string;
  ResourceProperties: Properties;
}

export interface CreateEvent extends EventBase {
  RequestType: 'Create';
}

export interface UpdateEvent extends EventBase {
  RequestType: 'Update';
  PhysicalResourceId: string;
  OldResourceProperties: Properties;
}

export interface DeleteEvent extends EventBase {
  RequestType: 'Delete';
  PhysicalResourceId: string;
}

export type CustomResourceEvent = CreateEvent | UpdateEvent | DeleteEvent;

export interface CustomResourceResponse {
  Status: 'SUCCESS' | 'FAILED';
  Reason?: string;
  PhysicalResourceId: string;
  StackId: string;
  RequestId: string;
  LogicalResourceId: string;
  NoEcho?: boolean;
  Data?: Record<string, unknown>;
}

/** CloudFormation delivers numbers and booleans as strings. */
export function stringifyScalars(properties: object): Record<string, unknown> {
  const toText = (_key: string, value: unknown): unknown =>
    typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
  return JSON.parse(JSON.stringify(properties, toText)) as Record<string, unknown>;
}
