// Decodes picture files. Qt does the work, but it fills in what a damaged file lacks, and turns only some upright.
#pragma once

#include <QImage>
#include <QStringList>

#include "core/support/Bytes.h"

namespace passlens::views {

/// The suffixes of the picture files that can be read, in lower case: "png", "jpg", "webp" and so on.
QStringList pictureSuffixes();

/// Whether the bytes begin as a picture does.
bool isPicture(const Bytes& file);

/// The picture, upright, in Format_ARGB32. Throws InvalidInput if it is damaged or cut short.
QImage readPicture(const Bytes& file);

}  // namespace passlens::views
