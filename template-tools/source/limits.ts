// CloudFormation's quotas, and the input limits, which are well above them.
import { MAX_DEPTH } from '../../core/template/parse.ts';
import { InvalidFileError } from './errors.ts';

/** CloudFormation's quotas for `TemplateBody` and for a template in S3. */
export const MAX_TEMPLATE_BODY_BYTES = 51_200;
export const MAX_TEMPLATE_BYTES = 1_000_000;

export const SIZE_LIMIT = { bytes: 10 * 1024 * 1024, text: '10 MB' };
/** Memory use is proportional to the number of values, and not to the file size. */
export const MAX_VALUES = 500_000;
/** For a template and its nested templates. The dependency search is quadratic in this number. */
export const MAX_RESOURCES_PER_RUN = 10_000;

export const createLimitError = (file: string, limit: number, unit: string): InvalidFileError =>
  new InvalidFileError(`${file} is over the limit of ${limit.toLocaleString('en-US')} ${unit}.`);

/** Applies the limits to `data` with its YAML aliases expanded, because every later traversal expands them. */
export function validateAliasExpansion(file: string, data: unknown): void {
  let [values, characters] = [0, 0];
  function count(value: unknown, depth: number): void {
    if (typeof value === 'string') characters += value.length;
    if (++values > MAX_VALUES || characters > SIZE_LIMIT.bytes || depth > MAX_DEPTH) {
      throw new InvalidFileError(`${file} expands through YAML aliases past the size or depth limit.`);
    }
    if (typeof value === 'object' && value !== null) for (const part of Object.values(value)) count(part, depth + 1);
  }
  count(data, 0);
}
