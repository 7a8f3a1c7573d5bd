/**
 * For a driver, which keeps runs and decides where their nodes run. It implements {@link dev.slotrun.relay.spi.Driver}
 * and perhaps {@link dev.slotrun.relay.spi.Releases}, and gets the rest from a {@link dev.slotrun.relay.spi.DriverHost}.
 */
package dev.slotrun.relay.spi;
