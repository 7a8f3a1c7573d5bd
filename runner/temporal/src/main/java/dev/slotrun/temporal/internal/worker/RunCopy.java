package dev.slotrun.temporal.internal.worker;

import com.fasterxml.jackson.databind.MappingIterator;
import dev.slotrun.relay.engine.AttemptId;
import dev.slotrun.relay.engine.StepId;
import dev.slotrun.relay.spi.RunFolder;
import dev.slotrun.temporal.internal.run.Entries.End;
import dev.slotrun.temporal.internal.run.Entries.ItemFolder;
import dev.slotrun.temporal.internal.run.Entries.Opening;
import dev.slotrun.temporal.internal.run.Entries.Start;
import dev.slotrun.temporal.internal.run.StoreJournal;
import dev.slotrun.temporal.internal.store.Blobs;
import dev.slotrun.temporal.internal.store.Content;
import dev.slotrun.temporal.internal.store.Documents;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.stream.Stream;

/** What one attempt needs of its run, from the store. */
record RunCopy(StoreJournal journal, Blobs blobs, Start start) {
    /** From the id of each finished node to its end, latest first. */
    SequencedMap<String, End> finished() throws IOException {
        SequencedMap<String, End> ends = new LinkedHashMap<>();
        for (AttemptId id = start.after(); id != null; ) {
            String what = "%s has lost the record of node '%s'".formatted(journal.url(), id.node());
            ends.put(
                    id.node(),
                    journal.end(id).filter(end -> end.files() != null).orElseThrow(() -> new Blobs.Damaged(what)));
            id = journal.start(id).orElseThrow(() -> new Blobs.Damaged(what)).after();
        }
        return ends;
    }

    /** Only a script can read the folders of an earlier loop's items. */
    void fetch(RunFolder folder, SequencedMap<String, End> finished, boolean withItems) throws IOException {
        blobs.copy(journal.blobFolder(), journal.run().input(), folder.inputFile(), false);
        for (var node : finished.entrySet()) {
            End end = node.getValue();
            Objects.requireNonNull(end.files()).restore(folder.nodeFolder(node.getKey()), blobs, journal.blobFolder());
            if (withItems && end.loop() != null && end.loop().folders() != null) {
                try (MappingIterator<ItemFolder> items = Documents.MAPPER
                        .readerFor(ItemFolder.class)
                        .readValues(blobs.open(journal.blobFolder(), end.loop().folders()))) {
                    while (items.hasNextValue()) {
                        ItemFolder item = items.nextValue();
                        item.files()
                                .restore(
                                        folder.stepFolder(new StepId(node.getKey(), item.item())),
                                        blobs,
                                        journal.blobFolder());
                    }
                }
            }
        }
        Content versions = Stream.concat(
                        pinnedByOwnNode().reversed().stream(),
                        finished.values().stream().map(End::artifacts))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(journal.run().artifacts());
        if (versions != null) {
            blobs.copy(journal.blobFolder(), versions, folder.artifactsFile(), false);
        }
    }

    /** By the node's earlier attempts, and for an item by the one that has spread its loop. */
    private List<Content> pinnedByOwnNode() {
        StepId step = start.id().step();
        List<Content> pinned = new ArrayList<>();
        for (int number = 1; step.isItem() || number < start.id().number(); number++) {
            var id = new AttemptId(step.node(), number);
            Optional<End> end = journal.end(id);
            end.map(End::artifacts)
                    .or(() -> journal.opening(id).map(Opening::artifacts))
                    .ifPresent(pinned::add);
            if (end.isEmpty()) {
                break;
            }
        }
        return pinned;
    }
}
