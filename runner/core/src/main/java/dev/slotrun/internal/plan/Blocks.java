package dev.slotrun.internal.plan;

import dev.slotrun.internal.site.PathResolver;
import dev.slotrun.internal.site.PathResolver.Resolved;
import dev.slotrun.spi.Grant.Access;
import dev.slotrun.spi.SlotRequest.Block;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Applies one command's blocks to its grants. What exists is covered. What is missing gets a {@link Placeholders
 * placeholder} to cover if the command could make it. The launcher watches both, and what stays missing.
 */
final class Blocks {
    private final GrantPlan access;
    private final PathResolver resolver;
    private final boolean coversNames;
    private final Set<Path> covered = new LinkedHashSet<>();
    private final List<String> unenforced = new ArrayList<>();

    /** Each blocked path and each link on the way to one, with whether reading it is blocked too. */
    private final Map<Path, Boolean> names = new LinkedHashMap<>();

    /** {@code coversNames} is for an engine that can hide a path at which there is nothing. */
    Blocks(GrantPlan access, PathResolver resolver, boolean coversNames) {
        this.access = access;
        this.resolver = resolver;
        this.coversNames = coversNames;
    }

    void add(Path asked, boolean hides) {
        // So that the links on the way to it are made again.
        var _ = resolver.resolve(asked);
        // A block grants nothing, so it may follow a link that a command made.
        PathResolver trusting = resolver.trustingLinks();
        Optional<Resolved> real = trusting.resolve(asked);
        if (real.isEmpty()) {
            unenforced.add(asked.toString());
            return;
        }
        Path path = real.get().path();
        trusting.links().keySet().forEach(link -> names.merge(link, hides, Boolean::logicalOr));
        names.merge(path, hides, Boolean::logicalOr);
        boolean isCovered = real.get().exists() || needsCover(path, hides);
        if (isCovered) {
            covered.add(path);
        }
        if (hides) {
            access.block(path, isCovered);
        } else {
            access.blockWrite(path, isCovered);
        }
    }

    /** Those at which something must lie for the command to start. */
    List<Path> covers() {
        return covered.stream()
                .filter(access::names)
                .filter(path -> isWritableAround(path) || (!coversNames && !isMissing(path)))
                .toList();
    }

    boolean isCovered(Path path) {
        return covered.contains(path);
    }

    /** Those that the command could reach if something else came to lie there. */
    List<Block> watched() {
        Stream<Block> asked = names.keySet().stream()
                .filter(path -> Boolean.TRUE.equals(names.get(path)) ? isShownAround(path) : isWritableAround(path))
                .map(path -> new Block(path, isMissing(path) && !covered.contains(path), false));
        // Dot entries, the runner's own folders, and read paths inside a write path. An editor's swap file may go.
        Stream<Block> unasked = access.grants().entrySet().stream()
                .filter(grant -> !names.containsKey(grant.getKey()))
                .filter(grant -> grant.getValue() == Access.HIDE
                        || (grant.getValue() == Access.READ && isWritableAround(grant.getKey())))
                .map(grant -> new Block(grant.getKey(), false, true));
        return Stream.concat(asked, unasked).toList();
    }

    /** Those that lead through a loop of links. */
    List<String> unenforced() {
        return unenforced;
    }

    private boolean needsCover(Path missing, boolean hides) {
        Path above = Objects.requireNonNull(missing.getParent());
        while (isMissing(above) && above.getParent() != null) {
            above = above.getParent();
        }
        if (resolver.status(above).filter(status -> !status.isFolder()).isPresent()) {
            // Nothing can lie below a file, so it is enough that the file stays.
            access.pinParents(above.resolve(missing.getFileName()));
            return false;
        }
        return isWritableAround(missing) || (hides && coversNames);
    }

    private boolean isMissing(Path path) {
        return resolver.status(path).isEmpty();
    }

    private boolean isWritableAround(Path path) {
        return path.getParent() != null && access.isWritable(path.getParent());
    }

    /** Where no grant says, a system folder may show it. */
    private boolean isShownAround(Path path) {
        return path.getParent() != null && !access.accessAt(path.getParent()).equals(Optional.of(Access.HIDE));
    }
}
