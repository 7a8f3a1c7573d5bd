package dev.slotrun.internal.site;

import static dev.slotrun.base.TrustedPaths.Reason.LOOKS;

import dev.slotrun.base.FileStatus;
import dev.slotrun.base.TrustedPaths;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** Resolves one command's paths as the kernel would, but never through a link that a command could have planted. */
public final class PathResolver {
    private static final int MAX_LINKS = 40;

    /** A path with no link in it. */
    public record Resolved(Path path, boolean exists) {}

    private final IntPredicate isSlot;
    private final @Nullable Path fence;
    private final Map<Path, Optional<FileStatus>> seen;
    private final Map<Path, Path> links = new LinkedHashMap<>();

    /**
     * @param fence where commands run as the service, their links look like anyone's; a link below this folder is
     *     then followed only to somewhere below it
     */
    PathResolver(IntPredicate isSlot, @Nullable Path fence) {
        this(isSlot, fence, new HashMap<>());
    }

    private PathResolver(IntPredicate isSlot, @Nullable Path fence, Map<Path, Optional<FileStatus>> seen) {
        this.isSlot = isSlot;
        this.fence = fence;
        this.seen = seen;
    }

    /** One of the runner's own paths, with every link followed. It need not exist. */
    public static Path real(Path own) {
        return new PathResolver(_ -> false, null)
                .resolve(own)
                .map(Resolved::path)
                .orElse(own);
    }

    /** One with the same rules, whose links do not count among the command's. */
    public PathResolver withoutLinks() {
        return new PathResolver(isSlot, fence, seen);
    }

    /** One that follows any link, for a path that grants nothing. */
    public PathResolver trustingLinks() {
        return new PathResolver(_ -> false, null, seen);
    }

    /** Nothing if the path leads through an untrusted link, or a loop of links. */
    public Optional<Resolved> resolve(Path absolute) {
        Deque<Path> rest = new ArrayDeque<>();
        absolute.forEach(rest::add);
        Path current = Objects.requireNonNull(absolute.getRoot());
        Map<Path, Path> followed = new LinkedHashMap<>();
        for (int count = 0; !rest.isEmpty(); ) {
            Path next = current.resolve(rest.pop()).normalize();
            Optional<FileStatus> link = status(next).filter(FileStatus::isLink);
            if (link.isEmpty()) {
                current = next;
                continue;
            }
            Path target = isSlot.test(link.get().uid()) || ++count > MAX_LINKS ? null : target(next);
            if (target == null) {
                return Optional.empty();
            }
            followed.put(next, target);
            for (int index = target.getNameCount() - 1; index >= 0; index--) {
                rest.push(target.getName(index));
            }
            current = Objects.requireNonNullElse(target.getRoot(), current);
        }
        if (fence != null
                && !current.startsWith(fence)
                && followed.keySet().stream().anyMatch(this::isFenced)) {
            return Optional.empty();
        }
        links.putAll(followed);
        return Optional.of(new Resolved(current, status(current).isPresent()));
    }

    public Optional<FileStatus> status(Path path) {
        return seen.computeIfAbsent(path, FileStatus::find);
    }

    /** Each link that was followed so far, with its target. */
    public Map<Path, Path> links() {
        return links;
    }

    private boolean isFenced(Path link) {
        return fence != null && link.startsWith(fence);
    }

    @TrustedPaths(LOOKS)
    private static @Nullable Path target(Path link) {
        try {
            return Files.readSymbolicLink(link);
        } catch (IOException replacedMeanwhile) {
            return null;
        }
    }
}
