// The input and output types of `protectTemplate`. This module does not load the CDK.
import type { JsonObject } from '../../core/template/values.ts';

/** Written next to the protected template, or to the service's other artifacts. */
export const HANDLER_ZIP = 'eni-janitor-handler.zip';

/** The root template's parameters for the location of an uploaded directory, which has the handler's zip. */
export const CODE_BUCKET_PARAMETER = 'EniJanitorCodeBucket';
export const CODE_PREFIX_PARAMETER = 'EniJanitorCodePrefix';

/** A template's data, which `protectTemplate` mutates. */
export interface Template {
  Resources: Record<string, unknown>;
  [section: string]: unknown;
}

export interface TemplateTree {
  readonly template: Template;
  /** The nested templates that could be read, by the stack's logical ID. */
  readonly nested?: ReadonlyMap<string, TemplateTree>;
}

export interface Request {
  readonly tree: TemplateTree;
  readonly settings: unknown;
  /** The path of the settings in the user's file, such as `custom.eniJanitor`, for error messages. */
  readonly settingsPath?: string;
  /** The handler's `Code` property. */
  readonly code: unknown;
  /** If defined, replaces `code` with this key in the location that the two code parameters specify. */
  readonly uploadedZipKey?: string;
  /** For the handler's role, unless the settings have one. */
  readonly permissionsBoundary?: unknown;
  readonly tags?: JsonObject;
}

/** A resource that is not covered, or is only partly covered. */
export interface Warning {
  readonly template: Template;
  /** `undefined` if the warning is about the whole template. */
  readonly logicalId?: string;
  readonly text: string;
}

/** Returns true for an error in the user's input, which is printed without a stack trace. */
export const isUsageError = (error: unknown): error is Error =>
  error instanceof Error && error.message.startsWith('EniJanitor: ');
