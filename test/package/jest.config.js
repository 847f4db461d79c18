import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/package'],
  testPathIgnorePatterns: [],
  // Installing from git installs the development dependencies too, and builds.
  testTimeout: 600_000,
};
