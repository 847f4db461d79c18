// Draws the comparison as an SVG bar chart.
import { drawBox, COLORS, drawLabel, drawSvg, formatSeconds } from '../report.ts';
import type { Entry } from './run.ts';

const WIDTH = 760;
const MARGIN = 20;
const TOP = 64;
const ROW = 20;
const GAP = 14;
const TOOL_COLUMN = 345;
const BARS = { left: 355, width: 330 };

function drawBar({ tool, result }: Entry, y: number, maxSeconds: number, color: string): string[] {
  const name = drawLabel(TOOL_COLUMN, y, tool.name, 'text-anchor="end"');
  if (result.delaySeconds === undefined) {
    const shortfall = `left ${result.orphans - result.cleared} of ${result.orphans}`;
    return [name, drawLabel(BARS.left, y, shortfall, `fill="${COLORS.failure}"`)];
  }
  const width = Math.max(1, (result.delaySeconds / maxSeconds) * BARS.width);
  return [
    name,
    drawBox(BARS.left, y - 12, width, 15, color),
    drawLabel(BARS.left + width + 6, y, formatSeconds(result.delaySeconds)),
  ];
}

/** `entries` are grouped by case. */
export function drawChart(entries: Entry[]): string {
  const maxSeconds = Math.max(...entries.map(({ result }) => result.delaySeconds ?? 0));
  const shapes: string[] = [];
  let y = TOP - GAP;
  entries.forEach((entry, index) => {
    const isFirstOfCase = entry.benchmarkCase !== entries[index - 1]?.benchmarkCase;
    y += ROW + (isFirstOfCase ? GAP : 0);
    if (isFirstOfCase) shapes.push(drawLabel(MARGIN, y, entry.benchmarkCase.title, 'font-weight="bold"'));
    shapes.push(...drawBar(entry, y, maxSeconds, entry.tool.isPeer ? COLORS.peer : COLORS.eniJanitor));
  });
  return drawSvg(WIDTH, y + MARGIN, [
    drawLabel(MARGIN, 28, 'Time from deletable until the last orphan is deleted', 'font-size="16" font-weight="bold"'),
    drawLabel(MARGIN, 48, 'Shorter is better. Measured against a simulator, not on AWS.', `fill="${COLORS.faint}"`),
    ...shapes,
  ]);
}
