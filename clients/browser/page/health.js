// What is wrong with the daemons, in a few words for the badge and in sentences for the banner.

/** @import { Overview } from "./reports.js" */

/** Those that are down, such as "naming is down", or "". @param {Overview} site */
export function outage({ naming, services }) {
  const down = services.filter(({ up }) => !up).map(({ service }) => `service "${service}"`);
  const names = [
    ...(naming.up ? naming.daemons.filter(({ up }) => !up).map(() => "a naming daemon").slice(0, 1) : ["naming"]),
    ...(down.length > 1 ? [`${down.length} services`] : down),
  ];
  if (names.length === 0) return services.length === 0 ? "no service is running" : "";
  return `${names.join(" and ")} ${names.length > 1 || down.length > 1 ? "are" : "is"} down`;
}

/** @param {Overview} site */
export function problems({ naming, services }) {
  const refusal = 'refused its last reload; "ncs reload" shows why.';
  return [
    !naming.up && `Naming at ${naming.endpoint} does not answer: ${naming.error}.`,
    !naming.up && services.some(({ up }) => up) && "Events still flow between the clients that are connected.",
    naming.up && services.length === 0 && "No service is running.",
    ...services.flatMap(({ service, up, registered, reload_refused, etcd_history }) => [
      !up && `Service "${service}" does not answer, so its channels are not listed.`,
      up && registered === false && `Service "${service}" is not registered with naming, so new clients cannot find it.`,
      etcd_history && `Service "${service}": ${etcd_history}.`,
      reload_refused && `Service "${service}" ${refusal}`,
    ]),
    ...naming.daemons.flatMap(({ endpoint, up, reload_refused }) => [
      !up && `Naming at ${endpoint} does not answer.`,
      reload_refused && `Naming at ${endpoint} ${refusal}`,
    ]),
  ].filter(Boolean).join(" ");
}
