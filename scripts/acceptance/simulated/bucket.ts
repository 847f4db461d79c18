// The S3 actions that a run calls. Objects are files in one temporary directory.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Call, Protocol, Service } from '../../../testing/api/service.ts';
import type { TemplateSource } from '../../../testing/cloudformation/template.ts';

const ACTIONS_BY_METHOD: Record<string, string> = { PUT: 'PutObject', GET: 'ListBucket', DELETE: 'DeleteObject' };

type ObjectCall = Call<{ bucket: string; key: string; bytes: Buffer }>;

const PROTOCOL: Protocol = {
  parse({ method, url, bytes }) {
    const [, bucket, ...key] = url.pathname.split('/');
    const name = ACTIONS_BY_METHOD[method];
    return name === undefined ? undefined : { name, input: { bucket, key: key.join('/'), bytes } };
  },
  serializeResult(_name, { keys }: { keys?: string[] }) {
    const contents = keys?.map((key) => `<Contents><Key>${key}</Key></Contents>`).join('');
    return { body: keys && `<ListBucketResult>${contents}</ListBucketResult>` };
  },
  serializeError: ({ code, message, status }) => ({
    status,
    body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>`,
  }),
};

export class Buckets {
  /** The file of each object, by bucket and key. */
  readonly objects = new Map<string, string>();
  private readonly directory = mkdtempSync(join(tmpdir(), 'acceptance-buckets-'));

  get service(): Service {
    const { objects, directory } = this;
    const actions = {
      PutObject({ input: { bucket, key, bytes } }: ObjectCall): object {
        const file = join(directory, encodeURIComponent(`${bucket}/${key}`));
        writeFileSync(file, bytes);
        objects.set(`${bucket}/${key}`, file);
        return {};
      },
      ListBucket: ({ input: { bucket } }: ObjectCall): object => ({
        keys: [...objects.keys()]
          .filter((path) => path.startsWith(`${bucket}/`))
          .map((path) => path.slice(bucket.length + 1)),
      }),
      DeleteObject({ input: { bucket, key } }: ObjectCall): object {
        objects.delete(`${bucket}/${key}`);
        return {};
      },
    };
    return { name: 's3', protocol: PROTOCOL, actions };
  }

  /** Returns a template source that finds code and nested templates among the uploaded objects. */
  createSource(text: string): TemplateSource {
    return {
      text,
      findNested: (url) => this.findTemplate(url),
      findCode: (key) => {
        const path = this.findFile(key);
        return path === undefined ? undefined : { path };
      },
    };
  }

  findTemplate(url: string): TemplateSource | undefined {
    const file = this.findFile(new URL(url).pathname.slice(1));
    return file === undefined ? undefined : this.createSource(readFileSync(file, 'utf8'));
  }

  close(): void {
    rmSync(this.directory, { recursive: true, force: true });
  }

  private findFile(key: string): string | undefined {
    return [...this.objects].findLast(([path]) => path.endsWith(`/${key}`))?.[1];
  }
}
