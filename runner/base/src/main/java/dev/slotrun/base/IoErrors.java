package dev.slotrun.base;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.util.Objects;

/** Puts file errors into words. */
public final class IoErrors {
    private IoErrors() {}

    /** The JDK's commonest file errors carry only a path. This adds what happened to it. */
    public static String describe(IOException error) {
        return switch (error) {
            case AccessDeniedException denied -> denied.getFile() + ": permission denied";
            case NoSuchFileException missing -> missing.getFile() + ": no such file or folder";
            case NotDirectoryException file -> file.getFile() + ": not a folder";
            case FileAlreadyExistsException taken -> taken.getFile() + ": a file of that name is in the way";
            default -> Objects.toString(error.getMessage(), error.toString());
        };
    }
}
