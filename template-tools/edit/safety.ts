// Checks that CloudFormation still accepts a template after a fix.
import { findDependencies } from '../../core/template/references.ts';
import type { Deployment } from '../model/deployment.ts';
import { MAX_TEMPLATE_BODY_BYTES, MAX_TEMPLATE_BYTES } from '../source/limits.ts';
import type { Source } from '../source/source.ts';
import type { Change } from './changes.ts';
import type { SplicedChange } from './splices.ts';

function findAddedDependencies(change: Change): string[] {
  const value = change.kind === 'set' ? change.value : change.items;
  return findDependencies(change.path[2] === 'DependsOn' ? { DependsOn: value } : value);
}

/** Accepts fixes one at a time, as long as their combination is safe. */
export class FixSafety {
  /** The resources to which accepted fixes add a dependency. */
  private readonly dependents = new Set<string>();
  private sizes = new Map<Source, number>();
  private readonly deployment: Deployment;

  constructor(deployment: Deployment) {
    this.deployment = deployment;
  }

  /** Returns the reason that `fix` is unsafe, or records it and returns `undefined`. */
  admit(fix: readonly SplicedChange[]): string | undefined {
    const edges = fix.flatMap(({ change }) =>
      this.deployment.templates
        .filter(({ source }) => source === change.source)
        .map((template) => ({
          from: template.getQualifiedName(String(change.path[1])),
          targets: findAddedDependencies(change).map((name) => template.getQualifiedName(name)),
        })),
    );
    const dependents = [...this.dependents, ...edges.map(({ from }) => from)];
    const cyclic = edges
      .flatMap(({ targets }) => targets)
      .find((target) => dependents.some((from) => this.deployment.mayDependOn(target, from)));
    if (cyclic) {
      return `It could create a dependency cycle, through a dependency that SAM, a loop or a macro adds to ${cyclic}.`;
    }

    const sizes = new Map(this.sizes);
    for (const { change, splice } of fix) {
      const { source } = change;
      // Assumes CRLF line endings, for an upper bound.
      const size = (sizes.get(source) ?? source.bytes) + Buffer.byteLength(splice.text.replaceAll('\n', '\r\n'));
      const limit = [MAX_TEMPLATE_BODY_BYTES, MAX_TEMPLATE_BYTES].find(
        (bytes) => source.bytes <= bytes && size > bytes,
      );
      if (limit)
        return `It could take the template past CloudFormation's limit of ${limit.toLocaleString('en-US')} bytes.`;
      sizes.set(source, size);
    }

    for (const { from } of edges) this.dependents.add(from);
    this.sizes = sizes;
    return undefined;
  }
}
