// SPDX-License-Identifier: GPL-2.0-or-later
// The profile that html.c wrote, weighed by what is selected. Nothing here touches the page.
/* exported Profile */
"use strict";

// One box of a flame graph: all the calls that its path of names leads to. Children are made when
// they are first needed, so a zoom costs only as much as it shows.
class Box {
  constructor(profile, shape, frame, parent) {
    Object.assign(this, { profile, shape, frame, parent });
    this.depth = parent ? parent.depth + 1 : 0;
    this.calls = [];
    this.leaves = []; // when inverted: the innermost call of the stack that each call stands for
    this.total = this.base = this.size = this.self = this.baseSelf = 0;
    this.isInlined = Boolean(parent);
    this.made = null;
  }

  get children() {
    if (!this.made) {
      const byFrame = new Map();
      const childFor = (call) => {
        const frame = this.profile.frameOf(call);
        let child = byFrame.get(frame);
        if (!child) byFrame.set(frame, (child = new Box(this.profile, this.shape, frame, this)));
        child.calls.push(call);
        child.isInlined &&= this.profile.isInlined(call);
        return child;
      };
      if (this.shape.isInverted) this.groupCallers(childFor);
      else for (const call of this.calls) this.groupCallees(call, childFor);
      this.made = [...byFrame.values()].sort((a, b) => b.size - a.size || a.frame.id - b.frame.id);
    }
    return this.made;
  }

  hides(call) {
    return this.shape.mergesThreads && this.profile.frameOf(call).kind === "thread";
  }

  addCall(call) {
    const { now, before, size } = this.profile;
    this.total += now.total[call];
    this.self += now.self[call];
    this.base += before.total[call];
    this.baseSelf += before.self[call];
    this.size += size[call];
  }

  groupCallees(caller, childFor) {
    const { end, size } = this.profile;
    for (let call = caller + 1; call < end[caller]; call = end[call]) {
      if (!size[call]) continue;
      if (this.hides(call)) this.groupCallees(call, childFor);
      else childFor(call).addCall(call);
    }
  }

  groupCallers(childFor) {
    const { now, before, caller, count } = this.profile;
    const add = (call, leaf) => {
      const child = childFor(call);
      child.leaves.push(leaf);
      child.total += now.self[leaf];
      child.base += before.self[leaf];
      child.size += Math.max(now.self[leaf], before.self[leaf]);
    };
    if (!this.parent) {
      for (let call = 1; call < count; call++) {
        if (now.self[call] || before.self[call]) add(call, call);
      }
    }
    this.leaves.forEach((leaf, i) => {
      const call = caller[this.calls[i]];
      if (call && !this.hides(call)) add(call, leaf);
    });
  }

  // The boxes from the root to this one.
  get path() {
    const path = [];
    for (let box = this; box; box = box.parent) path.push(box);
    return path.reverse();
  }
}

class Profile {
  constructor(data) {
    this.data = data;
    this.hasBase = Boolean(data.hasBase);
    this.frames = data.frames.map(([name, kind, colour, inlinedColour, file, source], id) => {
      [file, source] = [data.paths[file], data.paths[source]];
      return { id, name, kind, colour, inlinedColour, file, source, isMatch: false };
    });
    this.readCalls(data);
  }

  // Calls are numbered depth first, so those below one are the next ones, up to its end.
  readCalls({ calls, sites }) {
    const count = (this.count = calls.length / 2);
    const [frame, caller, end] = [0, 1, 2].map(() => new Uint32Array(count));
    const path = [];
    for (let call = 0; call < count; call++) {
      const depth = calls[2 * call + 1];
      path[depth] = call;
      frame[call] = sites[4 * calls[2 * call]];
      caller[call] = depth ? path[depth - 1] : 0;
    }
    for (let call = count - 1; call >= 0; call--) {
      end[call] ||= call + 1;
      end[caller[call]] ||= end[call];
    }
    Object.assign(this, { frame, caller, end });
  }

  frameOf(call) {
    return this.frames[this.frame[call]];
  }

  isInlined(call) {
    return this.data.sites[4 * this.data.calls[2 * call] + 1] === 1;
  }

  // "12", "12-40" or "".
  linesOf(calls) {
    let [first, last] = [Infinity, 0];
    for (const call of calls) {
      const site = 4 * this.data.calls[2 * call];
      first = Math.min(first, this.data.sites[site + 2] || Infinity);
      last = Math.max(last, this.data.sites[site + 3]);
    }
    if (!last) return "";
    return first === last ? `${first}` : `${first}-${last}`;
  }

  // threads is a Set of ids, and range a pair of buckets; null selects all.
  select(view, threads, range) {
    Object.assign(this, { view, threads, range, roots: new Map(), functionCosts: null });
    this.now = this.weigh(view.samples);
    this.before = this.weigh(view.baseSamples ?? []);
    this.size = this.now.total;
    if (this.hasBase) {
      this.size = this.addUp(this.now.self.map((self, i) => Math.max(self, this.before.self[i])));
    }
    this.whole = this.now.total[0];
  }

  hasThread(thread) {
    return !this.threads || this.threads.has(thread);
  }

  hasBucket(bucket) {
    return !this.range || (bucket >= this.range[0] && bucket < this.range[1]);
  }

  weigh(samples) {
    const self = new Float64Array(this.count);
    if (!samples.length) return { self, total: self };
    for (let i = 0; i < samples.length; i += 4) {
      if (this.hasThread(samples[i + 1]) && this.hasBucket(samples[i + 2])) {
        self[samples[i]] += samples[i + 3];
      }
    }
    return { self, total: this.addUp(self.slice()) };
  }

  addUp(weights) {
    for (let call = this.count - 1; call > 0; call--) weights[this.caller[call]] += weights[call];
    return weights;
  }

  root(isInverted, mergesThreads) {
    const key = `${isInverted} ${mergesThreads}`;
    if (!this.roots.has(key)) {
      const root = new Box(this, { isInverted, mergesThreads }, this.frames[0], null);
      root.calls.push(0);
      root.addCall(0);
      this.roots.set(key, root);
    }
    return this.roots.get(key);
  }

  // Sums calls by the frame that groupOf gives, or 0 for none. A stack counts once in each total,
  // however often it passes through the group.
  tally(groupOf) {
    const { now, before, size, end } = this;
    const costs = [];
    for (let call = 1; call < this.count; call++) {
      const id = size[call] ? groupOf(call) : 0;
      if (!id) continue;
      costs[id] ??= { frame: this.frames[id], self: 0, total: 0, baseSelf: 0, base: 0, until: 0 };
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

  // By frame id, with holes.
  get functions() {
    return (this.functionCosts ??= this.tally((call) => this.frame[call]));
  }

  neighbours({ id }) {
    const { frame, caller } = this;
    const size = (cost) => Math.max(cost.total, cost.base);
    const sorted = (costs) => costs.filter(Boolean).sort((a, b) => size(b) - size(a));
    return {
      callers: sorted(this.tally((call) => (frame[call] === id ? frame[caller[call]] : 0))),
      callees: sorted(this.tally((call) => (frame[caller[call]] === id ? frame[call] : 0))),
    };
  }

  // Marks the frames that match, and the calls whose stacks hold one.
  search(pattern) {
    for (const frame of this.frames) frame.isMatch = frame.id > 0 && !!pattern?.test(frame.name);
    this.matches = pattern && new Uint8Array(this.count);
    for (let call = 1; pattern && call < this.count; call++) {
      this.matches[call] = this.matches[this.caller[call]] || this.frameOf(call).isMatch;
    }
  }

  matchedWeight({ self }) {
    let weight = 0;
    for (let call = 1; call < this.count; call++) if (this.matches[call]) weight += self[call];
    return weight;
  }

  // By bucket, for the selected threads. Idle time is no activity.
  activity() {
    const [all, matched] = [0, 1].map(() => new Float64Array(this.data.buckets));
    const { samples } = this.view;
    for (let i = 0; i < samples.length; i += 4) {
      if (!this.hasThread(samples[i + 1]) || this.frameOf(samples[i]).name === "[idle]") continue;
      all[samples[i + 2]] += samples[i + 3];
      if (this.matches?.[samples[i]]) matched[samples[i + 2]] += samples[i + 3];
    }
    return { all, matched };
  }

  // By thread id, for the selected time.
  threadWeights() {
    const weights = new Float64Array(this.data.threads.length);
    for (const samples of [this.view.samples, this.view.baseSamples ?? []]) {
      for (let i = 0; i < samples.length; i += 4) {
        if (this.hasBucket(samples[i + 2])) weights[samples[i + 1]] += samples[i + 3];
      }
    }
    return weights;
  }
}
