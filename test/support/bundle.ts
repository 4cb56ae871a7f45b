/** Tests run the command as users get it, so every run bundles it first. */
export async function setup(): Promise<void> {
  await import('../../scripts/bundle.ts');
}
