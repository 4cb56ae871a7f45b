import type { Tone } from './state.ts';

interface Props {
  namespace: string;
  name: string;
  tone: Tone;
  label: string;
}

export const CardHeader = ({ namespace, name, tone, label }: Props) => (
  <header>
    <h2>
      <span>{namespace}/</span>
      {name}
    </h2>
    <span class="badge" data-tone={tone}>
      {label}
    </span>
  </header>
);
