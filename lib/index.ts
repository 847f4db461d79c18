export { EniJanitor } from './eni-janitor.ts';
export { EniJanitorProvider } from './eni-janitor-provider.ts';
export { EniJanitorSafetyNet } from './safety-net/index.ts';
export { Leftover, OnBlocked } from './props.ts';
export type {
  EniJanitorHandlerProps,
  EniJanitorProps,
  EniJanitorProviderProps,
  EniJanitorSafetyNetProps,
} from './props.ts';
