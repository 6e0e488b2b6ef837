// Line charts over time, and the pair that shows rate and backlog.

/** @import { History } from "./reports.js" */
import { el, patch, visible } from "./dom.js";
import * as format from "./format.js";

/** @typedef {{x: number, y: number}} Point a y of NaN is a gap */
/** @typedef {{label: string, points: Point[], key?: string, colour?: string}} Series */

/** Mid tones, which read on both themes. */
export const COLOURS = ["#3b82f6", "#e08a12", "#14a38b", "#d9558f", "#8b6cf0", "#7d9a22", "#22a7cc", "#8a93a3"];
const TICK_SECONDS = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 900, 3600, 21600, 86400];
const TICK_PIXELS = 90;

/**
 * Ticks at round times of day.
 * @param {import("chart.js").Scale} axis
 */
function placeTicks(axis) {
  const least = (axis.max - axis.min) / Math.max(2, axis.chart.width / TICK_PIXELS);
  const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 >= least) ?? least / 1000);
  axis.ticks = [];
  const margin = least / 3;
  for (let value = Math.ceil((axis.min + margin) / step) * step; value <= axis.max - margin; value += step) {
    axis.ticks.push({ value });
  }
}

/**
 * No line leads to a point between two gaps, so it needs a dot.
 * @param {Point[]} points @param {number} index
 */
function standsAlone(points, index) {
  return [index - 1, index + 1].every((beside) => Number.isNaN(points[beside]?.y ?? NaN));
}

/**
 * Chart.js gives a constant an axis of 1 either way, on which a small one looks like 0.
 * @param {import("chart.js").Scale} axis
 */
function fitConstant(axis) {
  const { min, max } = axis.getMinMax(true);
  if (min !== max || min === 0 || Math.abs(min) >= 1) return;
  axis.min = min - Math.abs(min) / 2;
  axis.max = max + Math.abs(max) / 2;
}

export class TimeChart {
  #canvas;
  #amounts;
  /** @type {import("chart.js").Chart<"line", Point[]> | undefined} */
  #chart;

  /**
   * @param {string} label for those who cannot see it
   * @param {string} [amountColour] makes it one filled series of amounts, drawn from zero
   */
  constructor(label, amountColour) {
    this.#amounts = amountColour;
    this.#canvas = el("canvas", { role: "img", "aria-label": label });
    this.element = el("div", { class: "chart" }, this.#canvas);
  }

  /** @param {Series[]} series */
  draw(series) {
    this.#chart ??= new Chart(this.#canvas, { type: "line", data: { datasets: [] } });
    const { datasets } = this.#chart.data;
    // Chart.js knows a series that the user has hidden by its object, so those are kept.
    this.#chart.data.datasets = series.map(({ label, points, key = label, colour = this.#amounts }) => {
      return Object.assign(datasets.find((known) => "key" in known && known.key === key) ?? {}, {
        key,
        label: visible(label),
        data: points,
        borderColor: colour,
        backgroundColor: this.#amounts ? `${colour}26` : colour,
        borderWidth: 1.5,
        fill: Boolean(this.#amounts),
        pointRadius: points.map((_, at) => (!this.#amounts && points.length < 50) || standsAlone(points, at) ? 2 : 0),
      });
    });
    this.#chart.options = this.#options(series.some(({ points }) => points.length > 0));
    this.#chart.update();
  }

  /**
   * @param {boolean} hasPoints
   * @returns {import("chart.js").ChartOptions<"line">}
   */
  #options(hasPoints) {
    // The style sheet gives the canvas the theme's colours for text and lines.
    const { color, borderTopColor: line } = getComputedStyle(this.#canvas);
    return {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      locale: "en",
      interaction: { mode: "nearest", axis: this.#amounts ? "x" : "xy", intersect: false },
      plugins: {
        legend: { display: !this.#amounts, align: "end", labels: { color, boxWidth: 10, boxHeight: 10 } },
        tooltip: {
          callbacks: {
            title: ([item]) => `${format.clock(item.parsed.x, !this.#amounts)} UTC`,
            label: (item) => `${item.dataset.label}: ${this.#amounts ? item.formattedValue : item.parsed.y}`,
          },
        },
      },
      scales: {
        x: {
          type: "linear",
          display: hasPoints,
          bounds: "data",
          afterBuildTicks: placeTicks,
          // Room for a label near the edge would come and go, and shake the chart.
          afterFit: (axis) => {
            axis.paddingLeft = axis.paddingRight = 0;
          },
          grid: { display: false, borderColor: line },
          ticks: {
            color,
            maxRotation: 0,
            callback: (time) => format.clock(Number(time), Number(time) % 1000 !== 0),
          },
        },
        y: {
          grid: { color: line, drawBorder: false, tickLength: 0 },
          ...(this.#amounts ? { min: 0, suggestedMax: 1 } : { afterDataLimits: fitConstant }),
          ticks: {
            color,
            padding: 6,
            maxTicksLimit: this.#amounts ? 5 : 8,
            callback: (value) => this.#amounts ? format.compact(Number(value)) : String(Number(Number(value).toPrecision(15))),
          },
        },
      },
    };
  }

  close() {
    this.#chart?.destroy();
  }
}

/** The last minutes of a channel, a service or the site. */
export class Trends {
  #charts = /** @type {const} */ ([
    ["rate", "Rate", format.rate],
    ["pending", "Backlog", format.count],
  ]).map(([key, title, describe], index) =>
    ({ key, title, describe, caption: el("figcaption"), chart: new TimeChart(title, COLOURS[index]) }));

  element = el("div", { class: "trends" },
    ...this.#charts.map(({ caption, chart }) => el("figure", { class: "card" }, caption, chart.element)));

  /**
   * @param {History} history
   * @param {string} scope
   */
  draw({ points }, scope) {
    const now = points.at(-1);
    for (const { key, title, describe, caption, chart } of this.#charts) {
      patch(caption, el("span", {}, title, scope && ` · ${scope}`),
        el("strong", {}, describe(now?.[key])));
      chart.draw([{ label: title, points: points.map((point) => ({ x: Date.parse(point.time), y: point[key] ?? NaN })) }]);
    }
  }

  close() {
    for (const { chart } of this.#charts) chart.close();
  }
}
