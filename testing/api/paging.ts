import { AwsError } from '../account/errors.ts';

const PREFIX = 'after:';

/** A binary search, because a scan of thousands of functions requests a hundred pages. */
function findFirstIndexAfter<Item>(sorted: Item[], getKey: (item: Item) => string, key: string): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (getKey(sorted[middle] as Item) > key) high = middle;
    else low = middle + 1;
  }
  return low;
}

interface Page<Item> {
  readonly items: Item[];
  readonly token?: string;
}

/** The token contains the last key returned, so a deletion between pages skips no item. */
export function paginateSorted<Item>(
  sorted: Item[],
  getKey: (item: Item) => string,
  size: number,
  token = PREFIX,
): Page<Item> {
  if (!token.startsWith(PREFIX)) throw new AwsError('InvalidParameterValue', 'Invalid pagination token');
  const start = findFirstIndexAfter(sorted, getKey, token.slice(PREFIX.length));
  const items = sorted.slice(start, start + size);
  const last = start + size < sorted.length ? items.at(-1) : undefined;
  return { items, token: last && PREFIX + getKey(last) };
}

export function paginate<Item>(
  items: Item[],
  getKey: (item: Item) => string,
  size: number,
  token?: string,
): Page<Item> {
  const sorted = items.toSorted((left, right) => (getKey(left) < getKey(right) ? -1 : 1));
  return paginateSorted(sorted, getKey, size, token);
}
