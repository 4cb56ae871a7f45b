const INTERVAL_MS = 100;

export interface Progress {
  show: (text: string) => void;
  clear: () => void;
}

/** One line on standard error that rewrites itself. Off a terminal, it writes nothing. */
export function progressLine(): Progress {
  let shownAt = -Infinity;
  const write = (text: string) => {
    if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
  };
  return {
    show(text) {
      if (performance.now() - shownAt < INTERVAL_MS) return;
      shownAt = performance.now();
      write(text);
    },
    clear: () => write(''),
  };
}
