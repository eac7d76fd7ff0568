// Charts. Every figure in one is also there as text, so the drawing is hidden from screen readers.

import { el } from "./dom.js";
import { number } from "./words.js";

const drawn = { "aria-hidden": "true" };
const clamp = (share) => Math.min(Math.max(share || 0, 0), 1);

/** A short bar, filled to a share from 0 to 1, and its text. */
export const meter = (share, ...text) => el("span.meter", el("span.track", drawn, el("span", { "--share": clamp(share) })), el("span", text));

/** One bar divided among parts, each {value, colour, label, mark}, and a legend. */
export function division(parts) {
  const segment = ({ value, colour, mark }) => value > 0 && el(`span.${colour}`, { "--value": value }, mark);
  const entry = ({ value, colour, mark, label }) => el("li", el(`span.swatch.${colour}`, drawn, mark), el("span", label), el("b", number(value)));
  return el("div.division", el("div.bar", drawn, parts.map(segment)), el("ul.legend", parts.map(entry)));
}

/** A column for each {label, value}. */
export function histogram(name, buckets) {
  const tallest = Math.max(...buckets.map(({ value }) => value));
  const column = ({ label, value }) =>
    el("li", el("span.label", label), el("span.column", { "--share": clamp(value / tallest) }, el("b", number(value))));
  return el("ol.histogram", { "aria-label": name }, buckets.map(column));
}

/** A change {low, mean, high} on an axis from -reach to reach, with lines at zero and at limit. */
export function interval({ low, mean, high }, limit, reach, tone) {
  const at = (value) => clamp((value / reach + 1) / 2);
  return el(`span.interval.${tone}`, drawn,
    el("span.zero", { "--at": at(0) }),
    el("span.limit", { "--at": at(limit) }),
    el("span.range", { "--at": at(low), "--share": at(high) - at(low) }),
    el("span.mean", { "--at": at(mean) }));
}
