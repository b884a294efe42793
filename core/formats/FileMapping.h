#pragma once

namespace passlens {

/// From now on, readFile() maps files from 8 MB up, which saves copying them into fresh memory. It is for a process
/// that ends soon, and so need not outlast a change to its files.
void mapSmallerFilesToo();

}  // namespace passlens
