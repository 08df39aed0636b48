module example.com/entropy

go 1.24
