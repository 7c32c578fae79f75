// SPDX-License-Identifier: GPL-2.0-or-later
// What calls, functions and lines cost in some of a profile's stacks: the selection's, or a zoom's.
/* exported Costs */
"use strict";

class Costs {
  // self and baseSelf are by call.
  constructor(profile, self, baseSelf) {
    this.profile = profile;
    this.now = { self, total: this.addUp(self.slice()) };
    this.before = { self: baseSelf, total: baseSelf };
    this.size = this.now.total;
    if (profile.hasBase) {
      this.before.total = this.addUp(baseSelf.slice());
      this.size = this.addUp(self.map((weight, call) => Math.max(weight, baseSelf[call])));
    }
    this.whole = this.now.total[0];
    this.functionCosts = null;
  }

  addUp(weights) {
    const { count, caller } = this.profile;
    for (let call = count - 1; call > 0; call--) weights[caller[call]] += weights[call];
    return weights;
  }

  // Sums calls by the id that groupOf gives, or 0 for none. A stack counts once in each total,
  // however often it passes through the group.
  tally(groupOf) {
    const { now, before, size } = this;
    const { count, end, frames } = this.profile;
    const costs = [];
    for (let call = 1; call < count; call++) {
      const id = size[call] ? groupOf(call) : 0;
      if (!id) continue;
      costs[id] ??= { id, frame: frames[id], self: 0, total: 0, baseSelf: 0, base: 0, until: 0 };
      const cost = costs[id];
      cost.self += now.self[call];
      cost.baseSelf += before.self[call];
      if (call < cost.until) continue;
      cost.total += now.total[call];
      cost.base += before.total[call];
      cost.until = end[call];
    }
    return costs;
  }

  // The same with no holes, the heaviest first.
  ranked(groupOf) {
    const size = (cost) => Math.max(cost.total, cost.base);
    return Object.values(this.tally(groupOf)).sort((a, b) => size(b) - size(a));
  }

  // By frame id, with holes.
  get functions() {
    return (this.functionCosts ??= this.tally((call) => this.profile.frame[call]));
  }

  // As functions, but a block is the self weight of the program's own innermost function, and not of
  // the scheduler. A wait for a CPU stays with its marker. top.c has the same rule.
  get chargedToOwnCode() {
    const { count, caller, frames, frame } = this.profile;
    const costs = this.functions.map((cost) => ({ ...cost, self: 0, baseSelf: 0 }));
    const own = new Uint32Array(count);
    for (let call = 1; call < count; call++) {
      const { id, rank, kind } = frames[frame[call]];
      own[call] = rank >= frames[own[caller[call]]].rank ? id : own[caller[call]];
      if (!this.size[call]) continue;
      const charged = costs[kind === "marker" ? id : own[call]];
      charged.self += this.now.self[call];
      charged.baseSelf += this.before.self[call];
    }
    return costs;
  }

  neighbours({ id }) {
    const { frame, caller } = this.profile;
    return {
      callers: this.ranked((call) => (frame[call] === id ? frame[caller[call]] : 0)),
      callees: this.ranked((call) => (frame[caller[call]] === id ? frame[call] : 0)),
    };
  }

  // Each one's id is its line's number.
  lines({ id }) {
    const { profile } = this;
    return this.ranked((call) => (profile.frame[call] === id ? profile.lineOf(call) : 0));
  }

  // Now and before.
  get matched() {
    const { matches } = this.profile;
    const sum = ({ self }) => self.reduce((all, weight, call) => all + weight * matches[call], 0);
    return [sum(this.now), sum(this.before)];
  }
}
