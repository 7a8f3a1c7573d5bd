package dev.slotrun.internal.plan;

import dev.slotrun.spi.Grant.Access;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** Works out what may be done where, from paths that have no link in them. It looks at no file. */
final class GrantPlan {
    private final Map<Path, Access> access = new HashMap<>();
    private final List<Path> systemPaths;

    /** A path that is in both collections is writable. */
    GrantPlan(Collection<Path> readable, Collection<Path> writable, List<Path> systemPaths) {
        readable.forEach(path -> access.put(path, Access.READ));
        writable.forEach(path -> access.put(path, Access.WRITE));
        readable.stream().filter(path -> !isWritable(path)).forEach(this::pinParents);
        this.systemPaths = systemPaths;
    }

    /** Takes write access from a path and all below it. */
    void blockWrite(Path path, boolean exists) {
        access.replaceAll((granted, was) -> granted.startsWith(path) && was.isWritable() ? Access.READ : was);
        if (isWritable(path) && exists) {
            pinParents(path);
            access.put(path, Access.READ);
        }
    }

    /** Takes all access from a path and all below it. */
    void block(Path path, boolean exists) {
        access.keySet().removeIf(granted -> granted.startsWith(path));
        boolean granted = accessAt(path).filter(found -> found != Access.HIDE).isPresent();
        boolean inSystem = accessAt(path).isEmpty() && systemPaths.stream().anyMatch(path::startsWith);
        if (exists && (granted || inSystem)) {
            pinParents(path);
            access.put(path, Access.HIDE);
        }
    }

    /** Changes nothing at a path that has a grant of its own. */
    void allowRead(Path path) {
        if (access.putIfAbsent(path, Access.READ) == null) {
            pinParents(path);
        }
    }

    /** Hides an existing path, but leaves the grants below it. Returns false if no wider grant showed it. */
    boolean hideAround(Path path) {
        if (access.get(path) != Access.HIDE) {
            access.remove(path);
        }
        boolean shown = accessAt(path).filter(found -> found != Access.HIDE).isPresent();
        if (shown) {
            pinParents(path);
            access.put(path, Access.HIDE);
        }
        return shown;
    }

    /** Whether the path has a grant of its own. */
    boolean names(Path path) {
        return access.containsKey(path);
    }

    boolean isWritable(Path path) {
        return accessAt(path).filter(Access::isWritable).isPresent();
    }

    /** What the deepest grant at or above the path allows. */
    Optional<Access> accessAt(Path path) {
        for (Path above = path; above != null; above = above.getParent()) {
            Access found = access.get(above);
            if (found != null) {
                return Optional.of(found);
            }
        }
        return Optional.empty();
    }

    /** Parents first. */
    Map<Path, Access> grants() {
        return new TreeMap<>(access);
    }

    /** Renaming the parent of a blocked or read-only path would free it for the next command. */
    void pinParents(Path path) {
        for (Path parent = path.getParent(); parent != null; parent = parent.getParent()) {
            Path above = parent.getParent();
            if (above != null && isWritable(above) && isWritable(parent)) {
                access.put(parent, Access.PIN);
            }
        }
    }
}
