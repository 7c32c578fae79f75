// SPDX-License-Identifier: GPL-2.0-or-later
// The profile that html.c wrote, weighed by what is selected. Nothing here touches the page.
/* global Costs, inGroups */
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
    this.made = this.ownCosts = null;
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
    const { now, before, size } = this.profile.costs;
    this.total += now.total[call];
    this.self += now.self[call];
    this.base += before.total[call];
    this.baseSelf += before.self[call];
    this.size += size[call];
  }

  groupCallees(caller, childFor) {
    const { end } = this.profile;
    const { size } = this.profile.costs;
    for (let call = caller + 1; call < end[caller]; call = end[call]) {
      if (!size[call]) continue;
      if (this.hides(call)) this.groupCallees(call, childFor);
      else childFor(call).addCall(call);
    }
  }

  groupCallers(childFor) {
    const { caller, count } = this.profile;
    const { now, before } = this.profile.costs;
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

  // Of the stacks that pass through this box, and no others.
  get costs() {
    const { costs, count, end } = this.profile;
    if (!this.parent) return costs;
    if (!this.ownCosts) {
      const isInside = new Uint8Array(count);
      if (this.shape.isInverted) for (const leaf of this.leaves) isInside[leaf] = 1;
      else for (const call of this.calls) isInside.fill(1, call, end[call]);
      const inside = ({ self }) => self.map((weight, call) => weight * isInside[call]);
      this.ownCosts = new Costs(this.profile, inside(costs.now), inside(costs.before));
    }
    return this.ownCosts;
  }

  // In order. A waker's marker has the ids of its threads instead.
  get lines() {
    const lines = new Set(this.calls.map((call) => this.profile.lineOf(call)));
    return [...lines].filter(Boolean).sort((a, b) => a - b);
  }

  get label() {
    const { name, kind } = this.frame;
    const tids = kind === "marker" ? this.lines : [];
    if (!tids.length) return name;
    return `${name.slice(0, -1)} (${tids.length > 1 ? `${tids.length} threads` : tids[0]})]`;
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
    this.frames = data.frames.map(([name, kind, colour, inlinedColour, file, source, rank], id) => {
      [file, source] = [data.texts[file], data.texts[source]];
      if (kind === "marker" || kind === "thread") rank = 0;
      return { id, name, kind, colour, inlinedColour, file, source, rank, isMatch: false };
    });
    this.threads = inGroups(data.threads, 4).map(([name, process, pid, tid], id) => {
      return { id, name: data.texts[name], process: data.texts[process], pid, tid };
    });
    this.sourceLines = new Map(
      data.sourceLines.map(([source, line, text]) => [`${data.texts[source]}:${line}`, text]),
    );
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
      frame[call] = sites[3 * calls[2 * call]];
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
    return this.data.sites[3 * this.data.calls[2 * call] + 1] === 1;
  }

  lineOf(call) {
    return this.data.sites[3 * this.data.calls[2 * call] + 2];
  }

  // picked is a Set of threads' ids, and range a pair of buckets; null selects all. With a finding,
  // only its own time within the range counts, if the view can tell that.
  select(view, picked, range, finding) {
    finding = view.findingWeights.length ? finding : null;
    Object.assign(this, { view, picked, range, finding, roots: new Map() });
    const [self, baseSelf] = [0, 1].map(() => new Float64Array(this.count));
    const addTo = (weights) => (call, thread, weight) => {
      if (this.hasThread(thread)) weights[call] += weight;
    };
    this.eachSelected(addTo(self));
    this.eachWeight(view.baseSamples, [], addTo(baseSelf));
    this.costs = new Costs(this, self, baseSelf);
  }

  hasThread(thread) {
    return !this.picked || this.picked.has(thread);
  }

  // From the capture's start, as the tables count.
  timeOf(bucket) {
    const { origin, bucketLength, duration } = this.data;
    return origin + Math.min(bucket * bucketLength, duration);
  }

  // The fewest buckets that hold all of that time.
  rangeAround(start, end) {
    const { origin, bucketLength, buckets } = this.data;
    const first = Math.min(Math.max(Math.floor((start - origin) / bucketLength), 0), buckets - 1);
    return [first, Math.min(Math.max(Math.ceil((end - origin) / bucketLength), first + 1), buckets)];
  }

  // How much of an interval lies in the buckets from first up to end.
  overlap(start, length, first, end) {
    const { bucketLength } = this.data;
    const from = Math.max(start, first * bucketLength);
    return Math.max(Math.min(start + length, end * bucketLength) - from, 0);
  }

  // Calls add(call, thread, weight) for all that lies in the selected time.
  eachWeight(samples, intervals, add, [first, end] = this.range ?? [0, this.data.buckets]) {
    for (let i = 0; i < samples.length; i += 4) {
      if (samples[i + 2] >= first && samples[i + 2] < end)
        add(samples[i], samples[i + 1], samples[i + 3]);
    }
    for (let i = 0; i < intervals.length; i += 4) {
      const weight = this.overlap(intervals[i + 2], intervals[i + 3], first, end);
      add(intervals[i], intervals[i + 1], weight);
    }
  }

  // A finding has weights for its own threads only.
  eachSelected(add) {
    const { view, finding } = this;
    if (finding) this.eachWeight(view.findingWeights, [], add, [finding.id, finding.id + 1]);
    else this.eachWeight(view.samples, view.intervals, add);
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

  // Marks the frames that pass the test, and the calls whose stacks hold one. null marks none.
  search(test) {
    for (const frame of this.frames) frame.isMatch = frame.id > 0 && !!test?.(frame);
    this.matches = test && new Uint8Array(this.count);
    for (let call = 1; test && call < this.count; call++) {
      this.matches[call] = this.matches[this.caller[call]] || this.frameOf(call).isMatch;
    }
  }

  // By bucket, for the selected threads. Idle time is no activity.
  activity() {
    const { buckets, bucketLength } = this.data;
    const [all, matched] = [0, 1].map(() => new Float64Array(buckets));
    const { samples, intervals } = this.view;
    const add = (call, thread, bucket, weight) => {
      if (!this.hasThread(thread) || this.frameOf(call).name === "[idle]") return;
      all[bucket] += weight;
      if (this.matches?.[call]) matched[bucket] += weight;
    };
    for (let i = 0; i < samples.length; i += 4) {
      add(samples[i], samples[i + 1], samples[i + 2], samples[i + 3]);
    }
    for (const [call, thread, start, length] of inGroups(intervals, 4)) {
      for (let at = Math.floor(start / bucketLength); at * bucketLength < start + length; at++) {
        add(call, thread, at, this.overlap(start, length, at, at + 1));
      }
    }
    return { all, matched };
  }

  // By thread id, for the selected time.
  threadWeights() {
    const weights = new Float64Array(this.threads.length);
    const add = (call, thread, weight) => (weights[thread] += weight);
    this.eachSelected(add);
    this.eachWeight(this.view.baseSamples, [], add);
    return weights;
  }

  // Whether anything, in any view, belongs to no thread.
  get hasIdle() {
    const lists = this.data.views.flatMap((one) => [one.samples, one.intervals, one.baseSamples]);
    return lists.some((list) => list.some((number, i) => i % 4 === 1 && !number));
  }
}
