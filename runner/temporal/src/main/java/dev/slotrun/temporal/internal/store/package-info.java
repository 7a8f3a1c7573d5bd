/**
 * What runs keep in the storage that machines share: documents, and the files that they name, through a cache on this
 * machine. The storage's S3 form is here too, so that whoever embeds artifacts needs no S3 client.
 */
package dev.slotrun.temporal.internal.store;
