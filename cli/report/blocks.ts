// The layout of a report, independent of its format. text.ts and markdown.ts each render it, and escape all text in it.

export type Color = 'red' | 'yellow' | 'green';

/** A short colored prefix, such as `Blocked:`. */
export interface Label {
  readonly text: string;
  readonly color: Color;
}

export interface Paragraph {
  readonly kind: 'paragraph';
  readonly text: string;
  readonly label?: Label;
  readonly isHeading?: boolean;
}

export interface Column {
  readonly title: string;
  /** A terminal that is too narrow omits optional columns, from left to right. */
  readonly isOptional?: boolean;
}

export interface Table {
  readonly kind: 'table';
  /** A terminal truncates only the last column. */
  readonly columns: readonly Column[];
  readonly groups: readonly { readonly title: string; readonly rows: readonly (readonly string[])[] }[];
}

export interface TreeNode {
  readonly kind: 'node';
  readonly title: Paragraph;
  readonly children: readonly Block[];
}

export type Block =
  | Paragraph
  | Table
  | TreeNode
  | { readonly kind: 'command'; readonly command: string }
  | { readonly kind: 'separator' };

export const SEPARATOR: Block = { kind: 'separator' };

/** The resource IDs, ARNs and IP addresses that reports highlight. */
export const RESOURCE_ID =
  /\b(?:arn:aws[\w-]*:[\w:/|+=@.*$-]*\w|[a-z]+(?:-[a-z]+)?-(?:[0-9a-f]{17}|[0-9a-f]{8})\b|\d{1,3}(?:\.\d{1,3}){3}\b)/g;

export const createParagraph = (text: string, label?: Label): Paragraph => ({ kind: 'paragraph', text, label });
export const createHeading = (text: string): Paragraph => ({ kind: 'paragraph', text, isHeading: true });
export const createNode = (title: Paragraph, children: readonly Block[]): Block => ({ kind: 'node', title, children });

/** Returns a paragraph for each text that is set. */
export const createParagraphs = (...texts: (string | false | undefined)[]): Block[] =>
  texts.flatMap((text) => (text ? createParagraph(text) : []));
