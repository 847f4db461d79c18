import { join } from 'node:path';

/** This directory and the bundle's (dist/testing) have the same depth, so one relative path works for both. */
export const DIST = join(import.meta.dirname, '..', '..', 'dist');
export const THREAD_FILE = join(DIST, 'testing', 'thread.js');
export const getShippedTemplatePath = (name: string): string => join(DIST, 'templates', name);
