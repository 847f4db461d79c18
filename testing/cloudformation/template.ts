import type { Code } from '../account/functions.ts';

export type Properties = Record<string, unknown>;

export interface ResourceDefinition {
  readonly Type: string;
  readonly Properties?: Properties;
  readonly Metadata?: unknown;
  readonly Condition?: string;
  readonly DependsOn?: string | string[];
  readonly DeletionPolicy?: unknown;
  readonly UpdateReplacePolicy?: unknown;
  readonly IgnoreGlobals?: string | string[];
}

export interface ParameterDefinition {
  readonly Type: string;
  readonly Default?: string | number | boolean;
  readonly AllowedPattern?: string;
  readonly MaxLength?: number | string;
  readonly AllowedValues?: (string | number | boolean)[];
}

export interface Template {
  readonly Transform?: string | { Name: string } | (string | { Name: string })[];
  readonly Globals?: { Function?: Properties };
  readonly Parameters?: Record<string, ParameterDefinition>;
  readonly Mappings?: Record<string, Record<string, Properties>>;
  readonly Conditions?: Properties;
  readonly Resources?: Record<string, ResourceDefinition>;
  readonly Outputs?: Record<string, { Value: unknown; Condition?: string; Export?: { Name: unknown } }>;
}

/** The resource that nests a template, and the names of the parameters that it passes. */
export interface Nesting {
  readonly logicalId: string;
  readonly parameters: string[];
}

/**
 * A template, with local lookups for what it references in S3. A lookup returns `undefined` if there is no such file.
 */
export interface TemplateSource {
  readonly file?: string;
  readonly text: string;
  findNested(templateUrl: string, nesting: Nesting): TemplateSource | undefined;
  findCode(location: string): Code | undefined;
}

/** The dots between steps, and not those inside a filter. */
const STEP_SEPARATOR = /\.(?![^[]*\])/;
const STEP = /^(?<key>\w+)(?:\[(?<field>\w+)=(?<expected>[\w.]+)\])?$/;

/** Returns the values at a path such as `Mappings[Type=SUBNET].Id`. Lists and comma-separated strings are flattened. */
export function getPathValues(properties: Properties, path: string): string[] {
  let found: unknown[] = [properties];
  for (const step of path.split(STEP_SEPARATOR)) {
    const { key = '', field, expected } = STEP.exec(step)?.groups ?? {};
    found = found.flatMap((parent) => (parent as Properties)[key] ?? []);
    if (field) found = found.filter((item) => (item as Properties)[field] === expected);
  }
  return found.flatMap((value) => String(value).split(/\s*,\s*/)).filter(Boolean);
}
