import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Branch } from '../../analysis/lineage.ts';
import { printable } from '../../api/text.ts';
import { edge, GRID, layOut, type Placed } from './layout.ts';
import { stateOf } from './state.ts';

/** Nodes further than this from the visible part are not drawn. */
const OVERSCAN = 400;

interface Props {
  forest: Branch[];
  leaving: ReadonlySet<string>;
  selected?: string;
  onSelect: (uid: string) => void;
}

export function Graph({ forest, leaving, selected, onSelect }: Props) {
  const [unfolded, setUnfolded] = useState<ReadonlySet<string>>(new Set());
  const { nodes, width, height } = useMemo(
    () => layOut(forest, unfolded, selected),
    [forest, unfolded, selected],
  );
  const [scroller, view] = useViewport();
  const near = (a: number, b: number) =>
    Math.max(a, b) > view.top - OVERSCAN && Math.min(a, b) < view.bottom + OVERSCAN;

  const path = new Set<Placed>();
  for (let node = nodes.find(({ id }) => id === selected); node; node = node.parent) path.add(node);

  // Siblings share a trunk, so of those out of sight one on each side is enough to draw it.
  const trunks = new Set<string>();
  const isNeeded = (node: Placed, parent: Placed) => {
    const trunk = `${parent.id} ${String(node.y < view.top)}`;
    if (path.has(node) || near(node.y, node.y)) return true;
    return near(node.y, parent.y) && trunks.size < trunks.add(trunk).size;
  };
  const edges = nodes.flatMap((node) =>
    node.parent && isNeeded(node, node.parent) ? { node, d: edge(node.parent, node) } : [],
  );

  return (
    <div class="graph" ref={scroller} aria-label="Lineage">
      <svg width={width} height={height} aria-hidden="true">
        {edges
          .sort((a, b) => Number(path.has(a.node)) - Number(path.has(b.node)))
          .map(({ node, d }) => (
            <path key={node.id} d={d} data-selected={path.has(node)} data-leaving={leaving.has(node.id)} />
          ))}
      </svg>
      {nodes
        .filter(({ y }) => near(y, y))
        .map(({ id, x, y, branch, folded, parent }) => (
          <div
            key={id}
            class="slot"
            data-leaving={leaving.has(id)}
            style={{ translate: `${x}px ${y}px`, width: `${GRID.width}px`, height: `${GRID.height}px` }}
          >
            {branch ? (
              <Node
                branch={branch}
                deleted={leaving.has(id)}
                selected={id === selected}
                onSelect={onSelect}
              />
            ) : (
              <button class="node rest" onClick={() => setUnfolded(new Set([...unfolded, parent?.id ?? '']))}>
                Show {folded} more
              </button>
            )}
          </div>
        ))}
    </div>
  );
}

interface NodeProps extends Pick<Props, 'onSelect'> {
  branch: Branch;
  deleted: boolean;
  selected: boolean;
}

function Node({ branch: { kind, label, request }, deleted, selected, onSelect }: NodeProps) {
  if (!request) {
    const [, type = 'no requester', name = label] = /^(user|workflow|agent):(.*)$/s.exec(label) ?? [];
    return (
      <div class={`node ${kind}`} title={printable(label)}>
        <strong>{printable(name)}</strong>
        <small>{kind === 'gone' ? 'Deleted' : type}</small>
      </div>
    );
  }
  const { uid, namespace, dropped, revoked } = request;
  const state = stateOf(request);
  return (
    <button
      class="node request"
      data-tone={state.tone}
      aria-pressed={selected}
      title={`${namespace}/${label}`}
      onClick={() => onSelect(uid)}
    >
      <strong>{label}</strong>
      <small>
        <span class="state">{deleted ? 'Deleted' : state.label}</span>
        {revoked.length > 0 ? (
          <span class="loss revoked">{revoked.length} revoked</span>
        ) : (
          dropped.length > 0 && <span class="loss">{dropped.length} dropped</span>
        )}
      </small>
    </button>
  );
}

function useViewport() {
  const scroller = useRef<HTMLDivElement>(null);
  const [view, setView] = useState({ top: 0, bottom: 0 });
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const measure = () =>
      setView({ top: element.scrollTop, bottom: element.scrollTop + element.clientHeight });
    const resizes = new ResizeObserver(measure);
    resizes.observe(element);
    element.addEventListener('scroll', measure);
    return () => resizes.disconnect();
  }, []);
  return [scroller, view] as const;
}
