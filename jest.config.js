export default {
  roots: ['<rootDir>/test', '<rootDir>/examples'],
  testMatch: ['**/*.test.ts'],
  // These need the network or external programs, and have their own npm scripts.
  testPathIgnorePatterns: ['<rootDir>/test/(interop|package)/'],
  globalSetup: '<rootDir>/test/support/offline-environment.ts',
  // Many tests wait on a child process, so even two cores get two workers.
  maxWorkers: '100%',
  testTimeout: 120_000,
  transform: { '\\.[jt]s$': ['@swc/jest', { jsc: { target: 'esnext' } }] },
  // Middy and p-map ship as ES modules only.
  transformIgnorePatterns: ['/node_modules/(?!@middy/|p-map/|fast-check/|pure-rand/)', '<rootDir>/dist/'],
  moduleNameMapper: { '^@middy/(core|util)$': '<rootDir>/node_modules/@middy/$1/index.js' },
};
