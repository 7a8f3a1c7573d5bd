package dev.slotrun.artifacts.internal.catalog;

import dev.slotrun.artifacts.ArtifactException;
import dev.slotrun.artifacts.ArtifactException.Reason;
import dev.slotrun.artifacts.ArtifactRef;
import dev.slotrun.artifacts.internal.model.Document;
import dev.slotrun.artifacts.internal.model.Ids;
import dev.slotrun.artifacts.internal.model.Refusals;
import dev.slotrun.artifacts.internal.model.Version;
import dev.slotrun.base.Tab;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Deletes versions of one id: all that are asked for, or none if anything needs one. */
public record Deletion(Catalog catalog) {
    /** {@code needs} are others' loads, each with who would make it. */
    public List<ArtifactRef> delete(ArtifactRef ref, boolean everyVersion, Map<ArtifactRef, String> needs)
            throws IOException {
        if (everyVersion && ref.isPinned()) {
            throw Refusals.invalid("%s is one version; name the id alone to delete all".formatted(ref));
        }
        List<ArtifactRef> stored = catalog.versions(ref.id()).stream()
                .map(number -> new ArtifactRef(ref.id(), number))
                .toList();
        if (stored.isEmpty() && Ids.isDerived(ref.id())) {
            throw Refusals.invalid("%s is a part of %s; delete a version of that".formatted(ref, Ids.owner(ref.id())));
        }
        if (stored.isEmpty() || (ref.isPinned() && !stored.contains(ref))) {
            throw catalog.notFound(ref);
        }
        List<ArtifactRef> doomed = everyVersion ? stored : List.of(ref.isPinned() ? ref : stored.getLast());
        for (var need : needs.entrySet()) {
            requireSpared(need.getKey(), doomed, need.getValue());
        }
        for (ArtifactRef other : catalog.all()) {
            if (!doomed.contains(other)) {
                for (ArtifactRef named : Tab.briefly(() -> namedBy(other))) {
                    requireSpared(named, doomed, "the artifact %s; delete that first".formatted(other));
                }
            }
        }
        for (ArtifactRef version : doomed) {
            Tab.briefly(() -> {
                catalog.delete(version);
                return version;
            });
        }
        return doomed;
    }

    private void requireSpared(ArtifactRef wanted, List<ArtifactRef> doomed, String by) throws IOException {
        if (!Ids.owner(wanted.id()).equals(Ids.owner(doomed.getFirst().id()))) {
            return;
        }
        ArtifactRef holder;
        try {
            holder = Tab.briefly(() -> catalog.find(wanted).version().document().ref());
        } catch (ArtifactException missingOrDamaged) {
            return;
        }
        if (doomed.contains(holder)) {
            throw new ArtifactException(Reason.IN_USE, "nothing was deleted: %s is needed by %s".formatted(holder, by));
        }
    }

    /** What a version refers to outside itself. */
    private List<ArtifactRef> namedBy(ArtifactRef ref) throws IOException {
        Version version;
        try {
            version = catalog.read(ref);
        } catch (ArtifactException damaged) {
            return List.of();
        }
        return version.documents().stream()
                .flatMap(document -> switch (document) {
                    case Document.File _ -> Stream.<ArtifactRef>empty();
                    case Document.OneFile one -> Stream.of(one.file());
                    case Document.Collection many -> many.files().values().stream();
                    case Document.FileSet set -> set.files().values().stream();
                    case Document.Universe all ->
                        Stream.concat(all.environments().stream(), all.metadata().values().stream());
                })
                .filter(named -> !named.isPinned() || version.find(named).isEmpty())
                .toList();
    }
}
