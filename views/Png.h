#pragma once

#include <QByteArray>

class QImage;

namespace passlens::views {

/// Without transparency. QImage::save() tries five filters on every row, which takes three times as long.
QByteArray encodePng(const QImage& image);

}  // namespace passlens::views
