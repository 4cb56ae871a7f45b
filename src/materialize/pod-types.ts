import type { V1Container, V1EnvVar, V1PodSpec, V1Volume } from '@kubernetes/client-node';

/** The library describes its models as classes, and we write plain JSON. */
type Plain<T> = T extends object ? { [Key in keyof T]: Plain<T[Key]> } : T;

export type PodSpec = Plain<V1PodSpec>;
export type Container = Plain<V1Container>;
export type Variable = Plain<V1EnvVar>;
export type Volume = Plain<V1Volume>;
