// SPDX-License-Identifier: GPL-2.0-or-later
// The stalls and slow requests that the report opens with, and the chosen one's threads and causes.
/* global amount, byId, element, foldedStack, inGroups, swatch */
/* exported Findings */
"use strict";

const FINDINGS_SHOWN = 5;
const STATE_COLOURS = {
  running: "#4caf72",
  blocked: "#6aa2ee",
  runnable: "#f2a93b",
  throttled: "#e5533d",
  interrupt: "#b77fe0",
  queued: "#b59b6a",
};

const stateColour = (state) => STATE_COLOURS[state] ?? "#a4aab3";

class Findings {
  // onChoose gets a finding, or null.
  constructor(profile, onChoose) {
    const { findings } = profile.data;
    Object.assign(this, { profile, chosen: null, showsAll: false });
    this.all = findings.map((finding, id) => ({ ...finding, id }));
    this.brief = this.all.filter(({ isRepeated }) => !isRepeated).slice(0, FINDINGS_SHOWN);
    this.buttons = this.all.map((finding) => {
      const onclick = () => onChoose(finding === this.chosen ? null : finding);
      const headline = element("strong", {}, finding.headline);
      const chain = finding.sentences.map((sentence) => element("span", {}, sentence));
      return element("button", { className: "finding", onclick }, headline, ...chain);
    });
    const more = `Show more (${findings.length - this.brief.length} left)`;
    this.more = element("button", { className: "more", onclick: () => this.showAll() }, more);
    byId("finding-list").replaceChildren(...this.buttons, this.more);
    byId("findings").hidden = !findings.length;
  }

  showAll() {
    const next = this.buttons.find((button) => button.hidden);
    this.showsAll = true;
    this.showList();
    next.focus();
  }

  showList() {
    this.all.forEach((finding, i) => {
      const isChosen = finding === this.chosen;
      this.buttons[i].hidden = !(this.showsAll || isChosen || this.brief.includes(finding));
      this.buttons[i].setAttribute("aria-pressed", isChosen);
    });
    this.more.hidden = this.buttons.every((button) => !button.hidden);
  }

  show(id, isOpen) {
    const chosen = this.all[id] ?? null;
    const pane = byId("finding");
    if (chosen && chosen !== this.chosen) {
      pane.replaceChildren(...this.states(chosen), this.causes(chosen));
    }
    this.chosen = chosen;
    this.showList();
    pane.hidden = !chosen;
    byId("findings-body").hidden = !isOpen;
    byId("findings-switch").setAttribute("aria-expanded", isOpen);
  }

  intervalsOf({ intervals }) {
    const { texts } = this.profile.data;
    return inGroups(intervals, 5).map(([tid, thread, state, start, length]) => {
      return { tid, thread: texts[thread], state: texts[state], start, length };
    });
  }

  // The ids of the profile's threads that have a part in it.
  threadsOf(finding) {
    const parts = [finding, ...finding.causes, ...this.intervalsOf(finding)];
    const tids = new Set(parts.map(({ tid }) => tid));
    return this.profile.threads.filter(({ tid }) => tid && tids.has(tid)).map(({ id }) => id);
  }

  // Whether a selection is still the finding's time, and has no threads but its own.
  holds(finding, picked, range) {
    if (!finding || !picked) return false;
    const own = new Set(this.threadsOf(finding));
    const around = this.profile.rangeAround(finding.start, finding.end);
    return String(range) === String(around) && [...picked].every((id) => own.has(id));
  }

  // A lane for each thread, then the axis and the legend.
  states(finding) {
    const whole = finding.end - finding.start || 1;
    const moment = (time) => amount("nanoseconds", finding.start + time, whole / 10);
    const intervals = this.intervalsOf(finding);
    const [lanes, grid] = [new Map(), element("div", { id: "lanes" })];
    for (const { tid, thread, state, start, length } of intervals) {
      if (!lanes.has(tid)) {
        const name = tid ? `${thread} (${tid})` : thread;
        lanes.set(tid, element("div", { className: "lane" }));
        grid.append(element("span", { className: "clip", title: name }, name), lanes.get(tid));
      }
      const title = `${state} for ${amount("nanoseconds", length)}, from ${moment(start)}`;
      const place = `left: ${(100 * start) / whole}%; width: ${(100 * length) / whole}%`;
      const style = `${place}; background: ${stateColour(state)}`;
      lanes.get(tid).append(element("span", { title, style }));
    }
    const ends = [0, whole].map((time) => element("span", {}, moment(time)));
    grid.append(element("span"), element("div", { className: "axis faint" }, ...ends));
    const states = [...new Set(intervals.map(({ state }) => state))];
    const keys = states.map((state) => element("span", {}, swatch(stateColour(state)), state));
    return intervals.length ? [grid, element("div", { className: "legend faint" }, ...keys)] : [];
  }

  causes({ causes, start, end }) {
    const rows = causes.map(({ depth, kind, length, text, stack }) => {
      const share = element("span", { className: "share" }, amount("share", length / (end - start || 1)));
      const words = stack ? foldedStack([text], this.profile.data.texts[stack]) : text;
      const mark = swatch(stateColour(kind));
      mark.style.marginLeft = `${8 + 14 * depth}px`;
      return element("div", { className: "cause" }, share, mark, element("div", {}, words));
    });
    return element("div", { id: "causes" }, ...rows);
  }
}
