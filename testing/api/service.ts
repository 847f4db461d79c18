import type { Account, RoleSession } from '../account/account.ts';
import type { AwsError } from '../account/errors.ts';
import type { IamResource } from '../account/iam.ts';
import type { HttpReply, HttpRequest } from './loopback.ts';

/** One API call. In the query protocols, every scalar in `input` is a string, and lists have their serialized names. */
export interface Call<Input = Record<string, unknown>> {
  readonly account: Account;
  readonly service: string;
  /** The Region that the request is signed for. */
  readonly region: string;
  /** The API action, such as `DescribeInstances`. */
  readonly name: string;
  /** The IAM action, such as `ec2:DescribeInstances`. */
  readonly action: string;
  readonly input: Input;
  readonly session?: RoleSession;
  /** Whether the caller's role allows `action`, which defaults to this call's, on `target`. */
  readonly isAllowed: (target: IamResource, action?: string) => boolean;
  /** Throws the service's access error unless the caller's role allows `action` on `target`, which defaults to `*`. */
  readonly authorize: (target?: IamResource) => void;
}

/** Returns the response's members or a promise of them, or throws an AwsError. */
export type Action<Input = never> = (call: Call<Input>) => object;

export interface Protocol {
  /** Returns `undefined` if the request does not use this protocol. */
  parse(request: HttpRequest): { name: string; input: Record<string, unknown> } | undefined;
  serializeResult(name: string, output: object): HttpReply;
  serializeError(serializeError: AwsError): HttpReply;
}

export interface Service {
  /** The SigV4 signing name. */
  readonly name: string;
  readonly protocol: Protocol;
  readonly actions: Record<string, Action>;
}
