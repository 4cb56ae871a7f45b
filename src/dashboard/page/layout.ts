import type { Branch } from '../../analysis/lineage.ts';

/** In pixels. */
export const GRID = { width: 210, height: 48, column: 246, row: 58, margin: 24 };

/** A branch with more children than this shows the most pressing ones, and a node for the rest. */
const UNFOLDED_CHILDREN = 12;

export interface Placed {
  id: string;
  x: number;
  y: number;
  parent?: Placed;
  /** Either a branch, or the number of children that its parent has folded away. */
  branch?: Branch;
  folded?: number;
}

export interface Layout {
  nodes: Placed[];
  width: number;
  height: number;
}

/** Left to right, with a row for each leaf. `unfolded` holds the branches that show all their children. */
export function layOut(forest: readonly Branch[], unfolded: ReadonlySet<string>, selected?: string): Layout {
  const nodes: Placed[] = [];
  let bottom = GRID.margin;

  function add(id: string, parent: Placed | undefined, content: Pick<Placed, 'branch' | 'folded'>): Placed {
    const node = { id, parent, x: parent ? parent.x + GRID.column : GRID.margin, y: bottom, ...content };
    nodes.push(node);
    return node;
  }

  function place(branch: Branch, parent?: Placed): Placed {
    const node = add(branch.id, parent, { branch });
    const shown = unfolded.has(branch.id) ? branch.children : mostPressing(branch.children, selected);
    const rows = shown.map((child) => place(child, node).y);
    const folded = branch.children.length - shown.length;
    if (folded > 0) add(`${branch.id} rest`, node, { folded });
    if (folded > 0 || rows.length === 0) bottom += GRID.row;
    // Centred on its children, unless that would take it far from the first of them.
    const [first = node.y] = rows;
    node.y = Math.min((first + (rows.at(-1) ?? first)) / 2, first + 3 * GRID.row);
    return node;
  }

  for (const root of forest) {
    place(root);
    bottom += GRID.row / 4;
  }
  const right = nodes.reduce((most, { x }) => Math.max(most, x), 0) + GRID.width;
  return { nodes, width: right + GRID.margin, height: bottom };
}

function mostPressing(children: Branch[], selected?: string): Branch[] {
  if (children.length <= UNFOLDED_CHILDREN + 1) return children;
  const urgency = ({ id, request, children }: Branch): number =>
    children.reduce(
      (most, child) => Math.max(most, urgency(child)),
      id === selected ? 3 : request?.awaitsApproval ? 2 : request?.phase === 'Running' ? 1 : 0,
    );
  return children
    .map((branch, index) => ({ branch, index, urgency: urgency(branch) }))
    .sort((a, b) => b.urgency - a.urgency || b.index - a.index)
    .slice(0, UNFOLDED_CHILDREN)
    .sort((a, b) => a.index - b.index)
    .map(({ branch }) => branch);
}

/** The branches that pass, and those that lead to one. */
export function prune(forest: readonly Branch[], passes: (branch: Branch) => boolean): Branch[] {
  return forest.flatMap((branch) => {
    const children = prune(branch.children, passes);
    return children.length > 0 || passes(branch) ? { ...branch, children } : [];
  });
}

/** An SVG path from a parent's right edge to its child's left edge, with rounded corners. */
export function edge(from: Placed, to: Placed): string {
  const [start, middle] = [from.x + GRID.width, (from.x + GRID.width + to.x) / 2];
  const [top, end] = [from.y + GRID.height / 2, to.y + GRID.height / 2];
  const radius = Math.min(10, Math.abs(end - top) / 2);
  const bend = Math.sign(end - top) * radius;
  return `M${start} ${top}H${middle - radius}q${radius} 0 ${radius} ${bend}V${end - bend}q0 ${bend} ${radius} ${bend}H${to.x}`;
}
