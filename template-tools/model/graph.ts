/** A directed graph of names. An edge to an unknown name is ignored. */
export class DependencyGraph {
  private readonly indexes: ReadonlyMap<string, number>;
  private readonly dependents: number[][];
  private readonly searched = new Map<number, Uint8Array>();

  constructor(dependencies: ReadonlyMap<string, readonly string[]>) {
    this.indexes = new Map([...dependencies.keys()].map((name, index) => [name, index]));
    this.dependents = Array.from(this.indexes, (): number[] => []);
    [...dependencies.values()].forEach((targets, index) => {
      for (const target of targets) this.dependents[this.indexes.get(target) ?? -1]?.push(index);
    });
  }

  private hasDependents(name: string): boolean {
    return (this.dependents[this.indexes.get(name) ?? -1]?.length ?? 0) > 0;
  }

  /** Caches the set of dependents of each `to`. */
  hasPath(from: string, to: string): boolean {
    const [start, target] = [this.indexes.get(from), this.indexes.get(to)];
    if (start === undefined || target === undefined || !this.hasDependents(to)) return false;
    return (this.searched.get(target) ?? this.findAllDependents(target))[start] === 1;
  }

  private findAllDependents(target: number): Uint8Array {
    const found = new Uint8Array(this.indexes.size);
    const queue = [target];
    for (const next of queue) {
      for (const dependent of this.dependents[next] ?? []) {
        if (!found[dependent]) queue.push(dependent);
        found[dependent] = 1;
      }
    }
    this.searched.set(target, found);
    return found;
  }
}
