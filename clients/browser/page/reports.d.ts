// The parts of the server's JSON that the page reads, and the global that chart.js defines.

export interface Client {
  id: number;
  name: string;
  host: string;
  pid: number;
  channel?: string;
  connected: boolean;
  rate: number | null;
}

export interface Supplier extends Client {
  published: number;
  waiting: string | null;
}

export interface Subscription {
  domain: string;
  type: string;
  filters: { expression: string; errors: number; last_error: string | null }[];
}

export interface Backlog {
  pending: number;
  backlog_age: number;
  discarded: number;
  discards?: Record<string, number>;
  retrying?: number;
  dead?: number | null;
}

export interface Judged {
  trouble: string[];
  last_failure?: { reason: string; time: string; deliveries: number } | null;
}

export interface Consumer extends Client, Backlog, Judged {
  durable: string | null;
  key?: string | null;
  ready: boolean;
  latest?: boolean;
  max_rate?: number | null;
  superseded?: number;
  slow_handlers: number;
  subscriptions: Subscription[];
}

export interface PatternConsumer extends Pick<Client, "name" | "host" | "pid" | "connected"> {
  channels: string;
  durable: string | null;
  key: string | null;
  ready: boolean;
}

export interface Responder extends Client {
  ready: boolean;
  suspended: boolean;
  capacity: number;
  pending: number;
  answered: number;
  trouble: string[];
  subscriptions: Subscription[];
}

export type Requests = Record<"waiting" | "replied" | "failed" | "not_begun" | "maybe_begun", number>;

export interface Worker extends Client {
  group: string;
  trouble: string[];
  capacity: number;
  pending: number;
  suspended: boolean;
  paused?: boolean;
  slow_handlers: number;
  events: number;
}

export interface Group extends Backlog, Judged {
  channel: string;
  name: string;
  lax: boolean;
  stopped: boolean;
  events: number;
  rate: number | null;
  subscriptions: Subscription[];
  workers: Worker[];
  absent?: { id: number; subscriptions: Subscription[] }[];
}

export interface LostClient {
  id: number;
  name: string;
  host: string;
  pid: number;
  channel: string;
  role: string;
  age: number;
  time: string;
  reason: string;
  events: number | null;
}

export interface Silence {
  id: number | null;
  supplier: string | null;
  host: string | null;
  pid: number | null;
  type: string | null;
  since: string;
  interval: number;
}

interface ChannelFigures extends Backlog {
  channel: string;
  service: string;
  created: string;
  persistent: boolean;
  accepted: number;
  rate: number | null;
  memory: number;
  disk: number;
  trouble: string[];
}

export interface ChannelSummary extends ChannelFigures {
  suppliers: number;
  consumers: number;
  workers: number;
  troubled: boolean;
}

export interface Channel extends ChannelFigures {
  settings: Record<string, Json>;
  suppliers: Supplier[];
  silent?: Silence[];
  consumers: Consumer[];
  groups: Group[];
  lost: LostClient[];
  superseded?: number;
  responders?: Responder[];
  requests?: Requests;
}

export interface Service {
  service: string;
  endpoint: string;
  up: boolean;
  error: string | null;
  reload_refused?: string | null;
  etcd_history?: string | null;
  standbys?: string[] | null;
  registered?: boolean;
  started?: string;
  connections?: number;
  memory?: number;
  memory_budget?: number;
  disk?: number;
  disk_budget?: number;
  channels?: number | null;
  rate?: number | null;
  pending?: number;
  patterns?: PatternConsumer[];
}

export interface Naming {
  reload_refused?: string | null;
  endpoint: string;
  up: boolean;
  error: string | null;
}

export interface Overview {
  time: string;
  age: number;
  troubled_count: number;
  workers: Worker[];
  suppliers: Supplier[];
  lost: LostClient[];
  naming: Naming & { daemons: Naming[] };
  services: Service[];
  channel_count: number;
  channels: ChannelSummary[];
  consumers: Consumer[];
  groups: Group[];
}

export interface History {
  points: { time: string; rate: number | null; pending: number | null }[];
}

export interface Schema {
  type: string;
  schema: string;
}

export interface FeedStatus {
  notice: "status";
  cursor: string;
  connected: boolean;
  missing: boolean;
  skipped: number;
  obstacle: string;
  warning: string;
}

export type Notice = FeedStatus | {
  notice: "interrupted" | "gap" | "damaged" | "large" | "warning" | "end" | "failure";
  message: string;
};

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type ChannelEvent = {
  type: string;
  supplier: string;
  supplier_id: string;
  time: string;
  accepted: string;
  name: string;
  position: number | string;
  deliveries: number;
  // Of a dead letter.
  consumer?: string;
  reason?: string;
  died?: string;
  request?: boolean;
  header: Record<string, Json>;
  data: Record<string, Json>;
  body: Json;
};

declare global {
  const Chart: typeof import("chart.js").Chart;
}
