/**
 * What the runs API and the run page need of a driver: {@link dev.slotrun.relay.service.Releases} and
 * {@link dev.slotrun.relay.service.Runs}. They use nothing else, so any driver can stand behind them.
 *
 * <p>Every method is thread-safe and may block. A refusal is a {@link dev.slotrun.relay.RelayException}, whose reason
 * decides the HTTP status. Shared between Slotrun's own modules; not part of the public API.
 */
package dev.slotrun.relay.service;
