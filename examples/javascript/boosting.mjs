// Exact greedy boosting for squared error and logistic loss. It knows nothing of the protocol.

const f32 = Math.fround;
const sigmoid = (margin) => f32(1 / f32(1 + f32(Math.exp(-margin))));

export const LOSSES = {
  "reg:squarederror": {
    toMargin: (score) => score,
    link: (margin) => margin,
    derivatives: (margin, label) => [f32(margin - label), 1],
  },
  "binary:logistic": {
    toMargin: (p) => -f32(Math.log(f32(f32(1 / p) - 1))),
    link: sigmoid,
    derivatives: (margin, label) => {
      const p = sigmoid(margin);
      return [f32(p - label), Math.max(f32(p * f32(1 - p)), 1e-16)];
    },
  },
};

export class Booster {
  constructor(params, rows, labels, weights, rounds) {
    this.params = params;
    this.loss = LOSSES[params.objective];
    this.rows = rows.map((row) => row.map(f32));
    this.labels = labels.map(f32);
    this.weights = labels.map((_, i) => f32(weights?.[i] ?? 1));
    const mean = sum(this.labels.map((y, i) => y * this.weights[i])) / sum(this.weights);
    this.intercept = this.loss.toMargin(f32(params.base_score ?? mean));
    this.trees = [];
    let margins = this.margins(this.rows);
    for (let round = 0; round < rounds; round++) {
      [this.g, this.h] = this.gradients(margins);
      const tree = this.grow([...rows.keys()], 0);
      this.trees.push(tree);
      margins = margins.map((margin, i) => f32(margin + leafFor(tree, this.rows[i])));
    }
  }

  margins(rows) {
    const add = (row) => (margin, tree) => f32(margin + leafFor(tree, row));
    return rows.map((row) => this.trees.reduce(add(row), this.intercept));
  }

  gradients(margins) {
    const pairs = margins.map((margin, i) => this.loss.derivatives(margin, this.labels[i]));
    return [0, 1].map((k) => pairs.map((pair, i) => f32(pair[k] * this.weights[i])));
  }

  grow(members, depth) {
    const { eta, lambda, gamma, max_depth } = this.params;
    const [G, H] = [this.g, this.h].map((terms) => sum(members.map((i) => terms[i])));
    const leaf = { leaf: f32(f32(-G / (H + lambda)) * f32(eta)), cover: H };
    const split = depth < max_depth ? this.bestSplit(members, G, H) : null;
    if (!split) return leaf;
    const side = (left) => members.filter((i) => goesLeft(split, this.rows[i]) === left);
    const [left, right] = [true, false].map((isLeft) => this.grow(side(isLeft), depth + 1));
    // gamma prunes from below, so a weak split survives above a strong one.
    if ("leaf" in left && "leaf" in right && split.gain < gamma) return leaf;
    return { ...split, cover: H, left, right };
  }

  bestSplit(members, G, H) {
    const { lambda, min_child_weight } = this.params;
    const score = (g, h) => (g * g) / (h + lambda);
    let best = null;
    for (const feature of this.rows[0].keys()) {
      const x = (i) => this.rows[i][feature];
      const ascending = members.filter((i) => !Number.isNaN(x(i))).sort((a, b) => x(a) - x(b));
      const hasMissing = this.rows.some((row) => Number.isNaN(row[feature]));
      // A scan gathers rows on one side. Those that lack the feature are left on the other.
      for (const missing_left of hasMissing ? [false, true] : [true]) {
        const order = missing_left ? ascending.toReversed() : ascending;
        let [g, h] = [0, 0];
        order.forEach((i, position) => {
          [g, h] = [g + this.g[i], h + this.h[i]];
          const isLast = position + 1 === order.length;
          if (isLast ? order.length === members.length : x(order[position + 1]) === x(i)) return;
          if (Math.min(h, H - h) < min_child_weight) return;
          const gain = f32(score(g, h) + score(G - g, H - h) - score(G, H));
          if (!(gain > (best?.gain ?? 1e-6))) return;
          const beyond = (missing_left ? -1 : 1) * f32(Math.abs(x(i)) + f32(1e-6));
          const threshold = f32(isLast ? x(i) + beyond : f32(x(i) + x(order[position + 1])) / 2);
          best = { feature, threshold, missing_left, gain };
        });
      }
    }
    return best;
  }
}

function sum(terms) {
  return terms.reduce((total, term) => total + term, 0);
}

function goesLeft(node, row) {
  const x = f32(row[node.feature]);
  return Number.isNaN(x) ? node.missing_left : x < node.threshold;
}

function leafFor(node, row) {
  return "leaf" in node ? node.leaf : leafFor(goesLeft(node, row) ? node.left : node.right, row);
}
