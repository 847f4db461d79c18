// Formats results as Markdown tables and SVG.
const formatRow = (cells: readonly (string | number)[]): string => `| ${cells.join(' | ')} |`;

export function formatTable(headings: string[], rows: (string | number)[][]): string {
  return [headings, headings.map(() => '---'), ...rows].map(formatRow).join('\n');
}

export const formatInteger = (value: number): string => Math.round(value).toLocaleString('en-US');

export const formatSeconds = (value: number): string =>
  `${value < 100 ? value.toFixed(value < 1 ? 2 : 1) : formatInteger(value)} s`;

export const COLORS = { eniJanitor: '#0969da', peer: '#8c959f', text: '#1f2328', faint: '#59636e', failure: '#b3261e' };

export const drawLabel = (x: number, y: number, text: string, attributes = ''): string =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${text}</text>`;

export const drawBox = (x: number, y: number, width: number, height: number, color: string): string =>
  `<rect x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${height}" fill="${color}"/>`;

/** The background is white, so that the image is legible on a dark page. */
export function drawSvg(width: number, height: number, shapes: readonly string[]): string {
  const size = `width="${width}" height="${height}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="${COLORS.text}">`,
    `<rect ${size} fill="#fff"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
