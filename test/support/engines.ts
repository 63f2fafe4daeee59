/** What the contract suite runs on. `options()` prepares a fresh, empty engine and says how to reach it. */
export const engines = [{ name: 'embedded', options: async () => ({ memory: true }) }];
